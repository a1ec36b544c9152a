package deadletter

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/envelope"
	"github.com/wasmworker/wasmworker/worker"
)

// ReplayOptions shape a replay.
type ReplayOptions struct {
	DryRun bool    // only count
	Rate   float64 // the most letters a second; 0 is no limit
	// Body, if not nil, replaces the body of the one letter that the selector names by its id. A bare
	// payload goes into the letter's envelope, if it has one.
	Body  []byte
	Bytes bool // the worker's payload is opaque
	// Progress is told how many letters the broker has confirmed, some times a second and at the end.
	// The calls do not overlap. The total can fall, where workers share the queue.
	Progress func(done, total int)
}

// DiscardOptions shape a discard, as those of the same names do a replay.
type DiscardOptions struct {
	DryRun   bool
	Progress func(done, total int)
}

// Replay sends the selected letters to the worker's queue alone, with their counts reset, and returns
// how many it sent, also with an error. It ends at the letters that were there when it began. A letter
// leaves only once the broker has confirmed its copy, so a replay that is killed can be run again, and
// at worst sends some twice.
func (q Queue) Replay(ctx context.Context, selector Selector, options ReplayOptions) (int, error) {
	switch {
	case options.Rate < 0 || math.IsNaN(options.Rate):
		return 0, badRequest("rate: %v is not a number of letters a second", options.Rate)
	case options.Body != nil && len(selector.IDs) != 1:
		return 0, badRequest("a mended body is for one dead letter; select exactly one id")
	}
	r := &removal{Queue: q, dryRun: options.DryRun, progress: options.Progress}
	if options.Rate > 0 {
		r.gap = time.Duration(min(float64(time.Second)/options.Rate, math.MaxInt64/2))
	}
	if options.Body != nil {
		r.single = true
		r.check = func(s *sighting) error { return checkMended(s.Message, &options) }
	}
	r.send = func(ctx context.Context, s *sighting) <-chan error {
		return q.Broker.Publish(ctx, broker.Publication{To: broker.Address{Queue: q.Source}, Message: revive(s.Message, &options)})
	}
	return r.run(ctx, selector)
}

// Discard removes the selected letters for good, and returns how many, also with an error.
func (q Queue) Discard(ctx context.Context, selector Selector, options DiscardOptions) (int, error) {
	r := &removal{Queue: q, dryRun: options.DryRun, progress: options.Progress}
	r.send = func(context.Context, *sighting) <-chan error { return broker.Remove() }
	return r.run(ctx, selector)
}

// checkMended refuses a body that would come straight back, having replaced the only copy of the old one.
func checkMended(m broker.Message, options *ReplayOptions) error {
	m.Body = options.Body
	if _, err := worker.Decode(m, "", options.Bytes); err != nil {
		return badRequest("the mended message is not valid: %w", err)
	}
	return nil
}

// revive returns a dead letter as a message at its first attempt.
func revive(m broker.Message, options *ReplayOptions) broker.Message {
	headers := map[string]any{}
	for name, value := range m.Headers {
		if !tellsFailure(name) && name != worker.HeaderRequeues {
			headers[name] = value
		}
	}
	headers[worker.HeaderReplayed] = "true" // or dedupe could skip it
	m.Headers = headers
	switch wraps := worker.Wraps(&m, options.Bytes); {
	case wraps && options.Body != nil:
		m.Body = mend(m, options.Body)
	case wraps:
		m.Body, _ = envelope.Reset(m.Body)
	case options.Body != nil:
		m.Body = options.Body
	}
	return m
}

// mend keeps the old envelope around a bare payload, because the message's id and trace are in it.
func mend(old broker.Message, body []byte) []byte {
	if reset, isEnvelope := envelope.Reset(body); isEnvelope {
		return reset
	}
	if _, isEnvelope := envelope.Reset(old.Body); !isEnvelope {
		return body
	}
	e, _ := envelope.Decode(old.Body) // its payload may be what was wrong
	bare, _ := envelope.DecodeBare(body)
	e.Payload, e.Requeues, e.EnqueuedAt = bare.Payload, 0, cmp.Or(e.EnqueuedAt, old.Timestamp, time.Now())
	return e.Encode()
}
