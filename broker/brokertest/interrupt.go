package brokertest

import (
	"context"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/wasmworker/wasmworker/broker"
)

// interruptedCallsLeaveNothing ends each call at ever later moments, up to those at which it is done. Work that a
// call has abandoned goes on behind it, and must keep no message and no lock, and share no memory with its caller.
func interruptedCallsLeaveNothing(s *scene) {
	q, other, exchange, second := s.queue("0", "1"), s.queue(), unique(), s.host()
	owned := broker.BrowseOptions{Owned: true}
	publish := func(delay time.Duration) func(context.Context) error {
		return func(ctx context.Context) error {
			return <-s.b.Publish(ctx, broker.Publication{To: broker.Address{Queue: other}, Delay: delay})
		}
	}
	for _, call := range []func(context.Context) error{
		s.b.Health,
		func(ctx context.Context) error { return errorOf(s.b.Queue(ctx, q)) },
		func(ctx context.Context) error { return errorOf(s.b.Queues(ctx)) },
		func(ctx context.Context) error { return errorOf(s.b.Connections(ctx)) },
		func(ctx context.Context) error { return s.b.CreateQueue(ctx, broker.Queue{Name: q}) },
		func(ctx context.Context) error { return s.b.CreateExchange(ctx, exchange, broker.Topic) },
		func(ctx context.Context) error { return s.b.Bind(ctx, other, exchange, "#") },
		publish(0), publish(time.Millisecond),
		func(ctx context.Context) error { return errorOf(s.b.Purge(ctx, other)) },
		func(ctx context.Context) error { return s.b.Browse(ctx, q, owned, keep) },
		func(ctx context.Context) error {
			sub, err := s.b.Subscribe(ctx, q, broker.SubscribeOptions{Prefetch: 1})
			if err == nil {
				err = sub.Close(s.ctx)
			}
			return err
		},
	} {
		for done, limit := 0, 20*time.Microsecond; done < 3 && limit < time.Second; limit += limit / 4 {
			ctx, cancel := context.WithTimeout(s.ctx, limit)
			if call(ctx) == nil || ctx.Err() == nil {
				done++
			}
			cancel()
		}
	}
	s.eventually(func(c *assert.CollectT) { assert.NoError(c, second.Browse(s.ctx, q, owned, keep)) })
	seen := map[string]bool{}
	for sub := s.subscribe(second, q, 100); len(seen) < 2; {
		seen[string(s.take(sub, 1)[0].Body)] = true
	}
	assert.Equal(s, map[string]bool{"0": true, "1": true}, seen)
}

func errorOf[T any](_ T, err error) error { return err }
