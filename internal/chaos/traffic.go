package main

import (
	"context"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/chaos/script"
	"github.com/wasmworker/wasmworker/internal/wait"
)

// The workers, each with a queue of its name.
const (
	plain   = "plain"
	ordered = "ordered"
	victim  = "victim" // the one whose queues are deleted and filled
)

// The queues in which messages end.
const (
	outputs           = "outputs"
	deadLetters       = "dead"
	victimOutputs     = "victim.outputs"
	victimDeadLetters = "victim.dlq"
)

const (
	keys       = 200
	batchSize  = 200
	retryDelay = 100 * time.Millisecond
)

// draw returns a message of the main traffic. Some wait for seconds, so that every fault finds retries
// pending.
func draw(random *rand.Rand) message {
	m := message{queue: plain}
	if random.IntN(2) == 0 {
		m.queue, m.key = ordered, "k"+strconv.Itoa(random.IntN(keys))
	}
	switch share := random.IntN(1000); {
	case share < 2:
		m.malformed = true
	case share < 4:
		m.Script = script.Script{Fails: 1, Crash: true}
	case share < 7:
		m.Fails = maxRequeues + 1
	case share < 15:
		m.Script = script.Script{Fails: random.IntN(2), Reject: true}
	case share < 17, share < 30 && m.key == "":
		m.Script = script.Script{Fails: 1, Wait: 3000}
	case share < 60:
		m.Fails = 1 + random.IntN(maxRequeues)
	}
	return m
}

// produce has the broker confirm as many messages as it is told to, one batch after another.
func (r *round) produce(ctx context.Context, random *rand.Rand) {
	for ctx.Err() == nil {
		batch := make([]message, min(r.unsent.Load(), batchSize))
		for i := range batch {
			batch[i] = draw(random)
		}
		if len(batch) > 0 && r.send(ctx, r.client, 0, batch) == nil {
			r.unsent.Add(-int64(len(batch)))
		} else {
			pause(ctx, tick)
		}
	}
}

// collect records what arrives in a queue. It never makes the queue: that is for the worker to do.
func (r *round) collect(ctx context.Context, queue string) {
	for ; ctx.Err() == nil; pause(ctx, tick) {
		// A subscriber would take the embedded broker into this process, where no fault can kill it.
		if r.site.name == embedded {
			_ = r.client.Browse(ctx, queue, broker.BrowseOptions{Owned: true, Shared: true}, func(d *broker.Delivery) (broker.Removal, error) {
				r.record(d)
				return broker.Remove(), nil
			})
			continue
		}
		prefetch := 1000
		if queue == victimDeadLetters {
			prefetch = 10
		}
		sub, err := r.client.Subscribe(ctx, queue, broker.SubscribeOptions{Prefetch: prefetch})
		if err != nil {
			continue
		}
		stop := context.AfterFunc(ctx, sub.Stop)
		for d := range sub.Deliveries() {
			if queue == victimDeadLetters {
				r.neglect.Lock()
				r.neglect.Unlock() //nolint:staticcheck // it only waits
			}
			r.record(d)
			sub.Ack(d)
		}
		stop()
		_ = sub.Close(ctx) // what comes again counts as a duplicate
	}
}

// tick is how often the rig looks at what gives no signal.
const tick = 50 * time.Millisecond

// pause is for those who look at ctx themselves.
func pause(ctx context.Context, d time.Duration) { _ = wait.For(ctx, d) }
