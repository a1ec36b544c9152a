package rabbitmq

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/testkit/rabbit"
)

func TestATapReadsWhatTheClientLibraryDoes(t *testing.T) {
	values := []any{
		nil, true, false, int8(-8), uint8(200), int16(-16), uint16(60000), int32(-32), uint32(4e9), int64(math.MinInt64), float32(1.5),
		math.Pi, amqp.Decimal{Scale: 2, Value: -12345}, "", "text \xff", []byte{}, []byte{0, 255}, time.Unix(1e9, 0), []any{}, amqp.Table{},
	}
	full := amqp.Publishing{
		ContentType: "type", ContentEncoding: "encoding", DeliveryMode: amqp.Persistent, Priority: 3, CorrelationId: "correlation",
		ReplyTo: "reply", Expiration: "600000", MessageId: "id", Timestamp: time.Unix(1e9, 0), Type: "kind", UserId: rabbit.User, AppId: "app",
		Headers: amqp.Table{"array": values, "table": amqp.Table{"in": values}}, Body: []byte(strings.Repeat("0123456789", 40_000)),
	}
	all := []amqp.Publishing{full, {}, {AppId: "alone", Body: []byte("x")}, {Headers: amqp.Table{"deep": nested(maxDepth + 1)}}, full}
	onEachVersion(t, func(s *site) {
		s.declare("q", classic, nil)
		for _, p := range all {
			s.produce("q", p)
		}
		want := s.peek(s.b, "q", broker.BrowseOptions{}) // by basic.get
		require.Len(s, want, len(all))
		for i, got := range s.drain("q", len(all)) {
			assert.True(s, bytes.Equal(all[i].Body, got.Body))
			got.Body, want[i].Body = nil, nil
			assert.Equal(s, want[i].Message, got.Message)
		}
	})
}

func deliverFrame(channel byte, tag string) []byte {
	return frameOn(channel, method, slices.Concat([]byte{0, 60, 0, 60, byte(len(tag))}, []byte(tag), []byte("\x00\x00\x00\x00\x00\x00\x00\x07\x01\x00\x03key")))
}

func sizeFrame(channel byte, size uint64) []byte {
	return frameOn(channel, contentHeader, append(binary.BigEndian.AppendUint64([]byte{0, 60, 0, 0}, size), 0, 0))
}

// tapped returns what passes to the client library, and what the taps a and b get.
func tapped(stream io.Reader) (passed []byte, a, b []taken, err error) {
	r := newFrameReader(stream)
	r.limit.Store(usualFrameSize)
	first, second := new(tap), new(tap)
	r.taps.Store("a", first)
	r.taps.Store("b", second)
	passed, err = io.ReadAll(r)
	return passed, first.take(), second.take(), err
}

func alternating() (stream, others []byte) {
	beat, stranger := frameOn(0, 8, nil), slices.Concat(deliverFrame(1, "c"), sizeFrame(1, 1), frameOn(1, contentBody, []byte("c")))
	return slices.Concat(
		deliverFrame(1, "a"), deliverFrame(2, "b"), sizeFrame(2, 1), sizeFrame(1, 3), frameOn(1, contentBody, []byte("a")), beat,
		frameOn(2, contentBody, []byte("b")), frameOn(1, contentBody, []byte("aa")), stranger, deliverFrame(1, "a"), sizeFrame(1, 0),
	), slices.Concat(beat, stranger)
}

func TestFramesOfSeveralChannelsAlternate(t *testing.T) {
	stream, others := alternating()
	for _, source := range []io.Reader{bytes.NewReader(stream), iotest.OneByteReader(bytes.NewReader(stream))} {
		passed, a, b, err := tapped(source)
		require.NoError(t, err)
		assert.Equal(t, others, passed)
		require.Equal(t, []int{2, 1}, []int{len(a), len(b)})
		assert.Equal(t, []string{"aaa", "", "b"}, bodies([]*broker.Delivery{a[0].Delivery, a[1].Delivery, b[0].Delivery}))
		assert.Equal(t, []any{uint64(7), true, "key"}, []any{b[0].Tag, b[0].Redelivered, b[0].RoutingKey})
	}
}

func TestMalformedDeliveriesEndTheConnection(t *testing.T) {
	start := slices.Concat(deliverFrame(1, "a"), sizeFrame(1, 1))
	for name, stream := range map[string][]byte{
		"a long body":    slices.Concat(start, frame(contentBody, []byte("xx"))),
		"no end":         slices.Concat(start, frame(contentBody, []byte("x"))[:frameStart+1], []byte{0}),
		"a short header": slices.Concat(deliverFrame(1, "a"), frame(contentHeader, []byte{0, 60})),
		"a huge body":    slices.Concat(deliverFrame(1, "a"), sizeFrame(1, maxMessage+1)),
		"a short method": frame(method, []byte{0, 60, 0, 60, 1, 'a', 0}),
	} {
		_, a, _, err := tapped(bytes.NewReader(stream))
		assert.ErrorIs(t, err, errMalformed, name)
		assert.Empty(t, a, name)
	}
}

// FuzzReceive checks that any headers are delivered, and that the rest of a stream causes no panic.
func FuzzReceive(f *testing.F) {
	stream, _ := alternating()
	f.Add([]byte(nestedHeader(3)), stream)
	f.Add([]byte("\x01aL12345678\x01bD\x01\x00\x00\x00\x02\x01cA\x00\x00\x00\x02t\x01"), []byte{})
	f.Fuzz(func(t *testing.T, table, rest []byte) {
		_, a, _, _ := tapped(bytes.NewReader(slices.Concat(deliverFrame(1, "a"), frame(contentHeader, headerPayload(table)), rest)))
		require.NotEmpty(t, a)
	})
}
