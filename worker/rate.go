package worker

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// A pace holds a worker to its rate. The rate is the queue's, not the host's, so each host takes an
// equal part of it, by the broker's count of consumers. Nothing else has to be shared for that.
type pace struct {
	worker  *Worker
	limiter *rate.Limiter
	counted atomic.Int64 // when the consumers were last counted, in Unix nanoseconds
}

const recountHosts = time.Second

func newPace(w *Worker) *pace {
	// Timers are no finer than a few milliseconds, so a high rate comes in bursts of 10 ms.
	return &pace{worker: w, limiter: rate.NewLimiter(rate.Limit(w.config.Rate), max(1, int(w.config.Rate/100)))}
}

// wait returns when the next message may start.
func (p *pace) wait(ctx context.Context) error {
	c := &p.worker.config
	now, last := time.Now().UnixNano(), p.counted.Load()
	// Under order_by only one host is active.
	if !c.OrderBy.IsSet() && now-last > int64(recountHosts) && p.counted.CompareAndSwap(last, now) {
		if info, err := p.worker.broker.Queue(ctx, c.Queue); err == nil {
			p.limiter.SetLimit(rate.Limit(c.Rate / float64(max(info.Consumers, 1))))
		}
	}
	return p.limiter.Wait(ctx)
}
