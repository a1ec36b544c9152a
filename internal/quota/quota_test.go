package quota

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/internal/state"
	"github.com/wasmworker/wasmworker/internal/testkit"
)

func TestKeyValueDataIsBoundedAcrossHostsAndFreedByDeletionAndExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, ctx := state.Memory(), t.Context()
		defer store.Close()
		first, second := NewKV(store), NewKV(store)
		first.SetLimit(2500)
		second.SetLimit(2500)
		sync := func() {
			require.NoError(t, first.Sync(ctx))
			require.NoError(t, second.Sync(ctx))
		}
		kilobyte := make([]byte, 1000)

		for range 10 {
			require.NoError(t, first.Set(ctx, "lasting", kilobyte, 0), "a value that replaces another takes its room")
		}
		require.NoError(t, first.Set(ctx, "brief", kilobyte, time.Hour))
		sync()
		require.ErrorIs(t, second.Set(ctx, "third", kilobyte, 0), ErrFull)
		swapped, current, err := second.Swap(ctx, "brief", nil, kilobyte, 0)
		assert.Equal(t, []any{false, kilobyte, nil}, []any{swapped, current, err})

		time.Sleep(70 * time.Minute)
		sync()
		require.NoError(t, second.Set(ctx, "third", kilobyte, 0))
		require.ErrorIs(t, second.Set(ctx, "fourth", kilobyte, 0), ErrFull)
		require.NoError(t, second.Set(ctx, "lasting", nil, 0))
		require.NoError(t, second.Set(ctx, "fourth", []byte{}, 0))
		value, err := first.Get(ctx, "fourth")
		require.NoError(t, err)
		assert.Equal(t, []byte{}, value)
	})
}

func TestABacklogIsRefusedOnlyWhenItIsReallyFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queued := 0
		b := Backlog{Count: func(context.Context) (int, error) { return queued, nil }}
		for range 50 {
			require.NoError(t, b.Admit(t.Context(), 1, 0, 10), "they are handled as they come")
		}
		for ; b.Admit(t.Context(), 1, 0, 10) == nil; queued++ {
			require.Less(t, queued, 10)
		}
		assert.Equal(t, 10, queued)

		queued = 0
		time.Sleep(time.Second)
		require.NoError(t, b.Admit(t.Context(), 10, time.Hour, 10))
		time.Sleep(59 * time.Minute)
		require.ErrorIs(t, b.Admit(t.Context(), 1, 0, 10), ErrBacklog, "delayed messages count, though no queue has them")
		time.Sleep(10 * time.Minute)
		require.NoError(t, b.Admit(t.Context(), 1, 0, 10))
	})
}

func TestARetryDoesNotWaitForACountOfTheBacklog(t *testing.T) {
	counting, retried := make(chan struct{}), make(chan struct{})
	b := Backlog{Count: func(context.Context) (int, error) {
		close(counting)
		testkit.Receive(t, "the retry", retried)
		return 0, nil
	}}
	go func() {
		<-counting
		b.Delayed(time.Hour)
		close(retried)
	}()
	require.NoError(t, b.Admit(t.Context(), 1, 0, 10))
	assert.Equal(t, 2, b.unseen)
}

func TestLinesPastTheRateAreDroppedAndOwnedUpTo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		log := slog.New(NewLogRate(5).Wrap(slog.NewTextHandler(&out, nil))).With("worker", "w")
		for i := range 100 {
			log.Info(fmt.Sprint("line ", i))
		}
		assert.Equal(t, burst(5), strings.Count(out.String(), `msg="line `))
		assert.Contains(t, out.String(), `log_rate" worker=w dropped=1`)
	})
}

// forgetful is a store that loses the answer to one change of the tally.
type forgetful struct {
	state.Store
	lost bool
}

func (f *forgetful) Swap(ctx context.Context, key string, old, value []byte, ttl time.Duration) (bool, []byte, error) {
	swapped, current, err := f.Store.Swap(ctx, key, old, value, ttl)
	if key == tallyKey && !f.lost {
		f.lost = true
		return false, nil, context.DeadlineExceeded
	}
	return swapped, current, err
}

func TestAChangeWhoseAnswerWasLostIsTalliedOnce(t *testing.T) {
	store, ctx := &forgetful{Store: state.Memory()}, t.Context()
	defer store.Close()
	kv := NewKV(store)
	kv.SetLimit(1000)
	require.NoError(t, kv.Set(ctx, "a", make([]byte, 600), 0))
	require.Error(t, kv.Sync(ctx))
	require.NoError(t, kv.Set(ctx, "a", nil, 0))
	for range 3 {
		require.NoError(t, kv.Sync(ctx))
	}
	assert.Len(t, kv.shared, 1, "only the last receipt is left")
	assert.NoError(t, kv.Set(ctx, "b", make([]byte, 900), 0))
	assert.ErrorIs(t, kv.Set(ctx, "c", make([]byte, 100), 0), ErrFull)
}
