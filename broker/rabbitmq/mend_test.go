package rabbitmq

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"strconv"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// headerPayload is a content header with a table and nothing else.
func headerPayload(table ...[]byte) []byte {
	all := slices.Concat(table...)
	start := []byte{0, 60, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x20, 0}
	return append(binary.BigEndian.AppendUint32(start, uint32(len(all))), all...)
}

func nestedHeader(depth int) rawHeader {
	h := newRawHeader("n", 'S', nil)
	for range depth {
		h = newRawHeader("n", 'F', h)
	}
	return h
}

func frame(kind byte, payload []byte) []byte { return frameOn(1, kind, payload) }

func frameOn(channel, kind byte, payload []byte) []byte {
	return append(append(binary.BigEndian.AppendUint32([]byte{kind, 0, channel}, uint32(len(payload))), payload...), 0xCE)
}

func TestFrameReaderChangesOnlyWhatIsUnreadable(t *testing.T) {
	fine := newRawHeader("fine", 'S', []byte("value"))
	others := slices.Concat(frame(1, []byte("method")), frame(contentHeader, headerPayload(nestedHeader(maxDepth))), frame(3, make([]byte, 100_000)))
	long := frame(contentHeader, headerPayload(newRawHeader("long", 'S', make([]byte, 100_000))))
	deep := frame(contentHeader, headerPayload(nestedHeader(maxDepth+1), fine))
	mended := frame(contentHeader, headerPayload(fine, newRawHeader(headerPacked, 'x', nestedHeader(maxDepth+1))))

	r := newFrameReader(iotest.HalfReader(bytes.NewReader(slices.Concat(others, deep, long, others))))
	r.limit.Store(128 << 10)
	got, err := io.ReadAll(r)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(slices.Concat(others, mended, long, others), got))
}

func FuzzMend(f *testing.F) {
	const frameSize = 4096
	var many []byte
	for i := range 300 {
		many = append(many, newRawHeader("wasmworker-"+strconv.Itoa(i), 'S', make([]byte, i))...)
	}
	f.Add(many)
	f.Add([]byte(nestedHeader(40)))
	f.Add([]byte(newRawHeader("x-death", 'A', bytes.Repeat([]byte{'V'}, 5000))))
	f.Add(slices.Concat([]byte(newRawHeader(headerPacked, 'x', []byte("old"))), []byte("\x01aL12345678\x01b?")))
	f.Fuzz(func(t *testing.T, table []byte) {
		mend(table, frameSize) // as a whole payload, it must not panic
		payload := headerPayload(table)
		mended := mend(payload, frameSize)
		require.LessOrEqual(t, len(mended), frameSize-frameOverhead)
		_, got, _, ok := splitHeaders(mended)
		require.True(t, ok)
		require.True(t, allReadable(got, true, 0, maxElements))
		if sound(payload, frameSize) && !bytes.Contains(table, []byte(headerPacked)) {
			require.Len(t, mended, len(payload))
		}
	})
}
