package rabbitmq

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheWireSendsWritesOfAnySizeInOrder(t *testing.T) {
	ours, theirs := net.Pipe()
	w := newWire(ours, nil)
	defer w.Close()
	random := rand.NewChaCha8([32]byte{1})
	const size = len(chunk{})
	for range 3 { // later rounds get chunks that have been used
		var want []byte
		for _, n := range []int{1, size - 1, 0, size, 7, 3*size + 1, size + 1} {
			p := make([]byte, n)
			_, _ = random.Read(p)
			written, err := w.Write(p) // nobody reads yet
			require.NoError(t, err)
			require.Equal(t, n, written)
			want = append(want, p...)
			clear(p)
		}
		got := make([]byte, len(want))
		_, err := io.ReadFull(theirs, got)
		require.NoError(t, err)
		require.True(t, bytes.Equal(want, got))
	}
}
