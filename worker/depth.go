package worker

import (
	"context"
	"sync"
	"time"

	"github.com/wasmworker/wasmworker/broker"
)

// Depths are how many messages a worker has before it, and how many it has given up on.
type Depths struct {
	Backlog     int64 `json:"backlog"` // in its queue and not yet acknowledged, without retries that wait out a delay
	DeadLetters int64 `json:"dlq_depth"`
}

// depths is the last that the broker said.
type depths struct {
	mu      sync.Mutex
	known   Depths
	askedAt time.Time

	// The dead letters when nobody was looking at them, with the worker's own count at that time.
	unhidden, sent int64
	hiddenAt       time.Time // when the present look was first seen
}

const (
	depthTimeout = time.Second
	depthLag     = 100 * time.Millisecond // the gauges of one scrape share an answer
	longestLook  = time.Hour              // a consumer that stays longer is not someone browsing
)

// Depths asks the broker, whether or not the worker runs. It is asked only then, so nobody pays for a
// gauge that nobody reads. While the broker does not answer, the last values stand.
func (w *Worker) Depths(ctx context.Context) Depths {
	d := &w.depths
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.askedAt) < depthLag {
		return d.known
	}
	ctx, cancel := context.WithTimeout(ctx, depthTimeout)
	defer cancel()
	if info, err := w.broker.Queue(ctx, w.config.Queue); err == nil {
		held := int64(info.Unacknowledged)
		if info.Unacknowledged == broker.Unknown {
			held = w.held.Load()
		}
		d.known.Backlog = int64(info.Ready) + held
	}
	w.countDeadLetters(ctx)
	d.askedAt = time.Now()
	return d.known
}

// countDeadLetters needs depths.mu held. RabbitMQ shows messages only by delivering them, and counts
// only those that are not out, so a queue that someone is browsing seems empty.
func (w *Worker) countDeadLetters(ctx context.Context) {
	if w.config.DLQ == "" {
		return
	}
	d, sent := &w.depths, w.count[deadLettered].Load()
	info, err := w.broker.Queue(ctx, w.config.DLQ)
	if err != nil {
		return
	}
	d.known.DeadLetters = int64(info.Ready)
	switch {
	case info.Consumers == 0 || w.config.DLQServed:
		d.unhidden, d.sent, d.hiddenAt = int64(info.Ready), sent, time.Time{}
	case d.hiddenAt.IsZero():
		d.hiddenAt = time.Now()
		fallthrough
	case time.Since(d.hiddenAt) < longestLook:
		d.known.DeadLetters = max(d.known.DeadLetters, d.unhidden+sent-d.sent)
	}
}
