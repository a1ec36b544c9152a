package worker_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/internal/testkit"
	"github.com/wasmworker/wasmworker/worker"
)

func TestHostsShareARateAndUseNoAttemptWaiting(t *testing.T) {
	r := newRig(t)
	r.Rate = 50
	handler := func(_ context.Context, m *abi.Message) abi.Result {
		assert.Equal(t, 1, m.Attempt)
		return ack
	}
	first, second := r.start(handler), r.start(handler)
	began := time.Now()
	r.send(numbered(50)...)
	r.finish(first, second)
	// Each host may start with a burst of its concurrency, before it has counted the other.
	assert.GreaterOrEqual(t, time.Since(began), time.Duration(50-2*r.Concurrency)*time.Second/50)
	assert.EqualValues(t, 50, first.Counts().Acknowledged+second.Counts().Acknowledged)
}

func TestAnOutageBehindABreakerMakesNoDeadLetters(t *testing.T) {
	for _, orderBy := range []string{"", "json:/n"} {
		t.Run("order by "+orderBy, func(t *testing.T) {
			r := newRig(t)
			r.OrderBy, _ = worker.ParseKey(orderBy)
			r.Retry = worker.Retry{Max: 1, Delay: 2 * time.Second, MaxDelay: time.Hour}
			r.Breaker = &worker.Breaker{FailureRate: 0.9, Runs: 10, Pause: 5 * time.Millisecond}
			r.send(numbered(20)...)
			var failures atomic.Int64
			var mended atomic.Bool
			h := r.start(func(context.Context, *abi.Message) abi.Result {
				if mended.Load() {
					return ack
				}
				failures.Add(1)
				return retry
			})
			testkit.Eventually(t, "more failures than all have attempts", func() bool { return failures.Load() > 50 })
			require.True(t, h.BreakerOpen())
			mended.Store(true)
			r.finish(h)
			assert.False(t, h.BreakerOpen())
			assert.EqualValues(t, 20, h.Counts().Acknowledged)
		})
	}
}

func TestSlowMessagesAfterBriskOnesGetTheWholeConcurrency(t *testing.T) {
	r := newRig(t)
	r.Concurrency = 16
	const brisk = 3000
	r.send(numbered(brisk + r.Concurrency)...)
	var runs, slow atomic.Int64
	together := make(chan struct{})
	h := r.start(func(ctx context.Context, _ *abi.Message) abi.Result {
		if runs.Add(1) > brisk {
			if slow.Add(1) == int64(r.Concurrency) {
				close(together)
			}
			select {
			case <-together:
			case <-ctx.Done():
			}
		}
		return ack
	})
	testkit.Receive(t, "all slow messages to run at once", together)
	r.finish(h)
}
