package nats_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/broker/nats"
)

func TestNamesThatWereOnlyPublishedToAreForgotten(t *testing.T) {
	t.Parallel()
	b := openEmbedded(t, t.TempDir())
	fill(t, b, 0, 1)
	for i := range nats.KeptLanes + 100 {
		absent := broker.Publication{To: broker.Address{Queue: fmt.Sprint("absent", i)}}
		require.ErrorIs(t, <-b.Publish(t.Context(), absent), broker.ErrNotFound)
	}
	assert.Less(t, b.Lanes(), 200)
	fill(t, b, 1, 2)
	assert.Equal(t, []int{0, 1}, contents(t, b))
}
