package worker_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/internal/testkit"
	"github.com/wasmworker/wasmworker/worker"
)

func TestADrainFinishesWhatRunsAndGivesBackTheRest(t *testing.T) {
	r := newRig(t)
	r.send(numbered(100)...)
	running, proceed := make(chan struct{}, 100), make(chan struct{})
	var quick atomic.Int64
	h := r.start(func(context.Context, *abi.Message) abi.Result {
		if quick.Add(1) > 30 { // by now the prefetch has grown
			running <- struct{}{}
			<-proceed
		}
		return abi.Result{Verdict: abi.Ack, Output: []byte("x")}
	})
	for range r.Concurrency {
		testkit.Receive(t, "a handler", running)
	}
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		h.Drain(t.Context())
	}()
	testkit.Eventually(t, "the rest to be given back while handlers still run", func() bool {
		info, err := embedded.Queue(t.Context(), r.Queue)
		return h.Worker.Health() != nil && err == nil && info.Ready+info.Unacknowledged == 70
	})
	close(proceed)
	testkit.Receive(t, "the drain", drained)
	assert.Empty(t, running, "no more than the concurrency ran")
	assert.EqualValues(t, 34, h.Counts().Acknowledged)
	assert.Len(t, r.read(r.Output), 34)

	require.NoError(t, h.Start(t.Context()))
	r.finish(h)
	assert.EqualValues(t, 100, h.Counts().Acknowledged)
}

func TestDrainsCountAgainstNoLimit(t *testing.T) {
	for _, orderBy := range []string{"", "json:/n"} {
		t.Run("order by "+orderBy, func(t *testing.T) {
			r := newRig(t)
			r.MaxDeliveries, r.Retry.Max = 1, 0
			r.OrderBy, _ = worker.ParseKey(orderBy)
			r.send(numbered(1)...)
			attempts := make(chan int, 1)
			for range 5 {
				h := r.start(func(ctx context.Context, m *abi.Message) abi.Result {
					attempts <- m.Attempt
					<-ctx.Done()
					return retry
				})
				assert.Equal(t, 1, testkit.Receive(t, "a run", attempts))
				h.stop()
			}
			h := r.start(always(ack))
			r.finish(h)
			assert.Equal(t, worker.Counts{Received: 1, Acknowledged: 1}, h.Counts())
		})
	}
}

func TestAMessageThatKillsHostsEndsAndItsNeighboursDoNot(t *testing.T) {
	for _, orderBy := range []string{"", "json:/n"} {
		for _, limit := range []int{1, 3} {
			t.Run(fmt.Sprint("order by ", orderBy, " limit ", limit), func(t *testing.T) {
				r := newRig(t)
				r.MaxDeliveries = limit
				r.OrderBy, _ = worker.ParseKey(orderBy)
				r.send(numbered(20)...)
				deaths := 0
				for {
					poisoned := make(chan struct{}, 1)
					h := r.start(func(ctx context.Context, m *abi.Message) abi.Result {
						if m.ID == "2" {
							poisoned <- struct{}{}
						}
						if m.ID == "2" || deaths == 0 { // at first its neighbours are running too
							<-ctx.Done()
						}
						return ack
					})
					testkit.Eventually(t, "a death or an empty queue", func() bool {
						empty, _ := h.Empty(t.Context())
						return empty || len(poisoned) > 0
					})
					if len(poisoned) == 0 {
						h.Drain(t.Context())
						break
					}
					h.kill()
					deaths++
					require.Less(t, deaths, 10)
				}
				assert.Equal(t, limit+1, deaths)
				assert.Equal(t, "2", r.deadLetter().ID)
				assert.Equal(t, "DeliveryLimitReached", r.deadLetter().Header(worker.HeaderReason))
			})
		}
	}
}

func TestDeletedQueuesAreMadeAgain(t *testing.T) {
	r := newRig(t)
	h := r.start(always(abi.Result{Verdict: abi.DeadLetter}))
	require.NoError(t, embedded.DeleteQueue(t.Context(), r.DLQ))
	r.send(message("first", "1"))
	testkit.Eventually(t, "a dead letter", func() bool { return h.Counts().DeadLettered == 1 })

	require.NoError(t, embedded.DeleteQueue(t.Context(), r.Queue))
	testkit.Eventually(t, "the queue", func() bool {
		_, err := embedded.Queue(t.Context(), r.Queue)
		return err == nil
	})
	r.send(message("second", "1"))
	r.finish(h)
	assert.Len(t, r.read(r.DLQ), 2)
}
