package rabbitmq

import (
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
)

// One delivery is held throughout, so that every other is acknowledged singly.
func TestResizingAndStoppingUnderLoad(t *testing.T) {
	onEachVersion(t, func(s *site) {
		const n, taken = 5000, 4000
		for _, kind := range []string{quorum, classic} {
			s.declare(kind, kind, nil, numbers(0, n)...)
			sub := s.subscribe(s.b, kind, shared(2))
			seen := s.take(sub, 1)
			for d := range sub.Deliveries() {
				sub.Ack(d)
				if seen = append(seen, d); len(seen) == taken {
					sub.Stop()
				} else if len(seen)%400 == 10 {
					sub.SetPrefetch([]int{300, 20, 100}[len(seen)%3])
				}
			}
			s.finish(sub)
			s.holds(kind, n-len(seen)+1)
			assert.Equal(s, numbers(0, len(seen)), bodies(seen))
			for _, d := range append(seen, s.drain(kind, n-len(seen)+1)[1:]...) {
				require.False(s, d.Redelivered, "%s of the %s queue", d.Body, kind)
			}
		}
	})
}

func TestAckOfAnotherSubscriptionDoesNothing(t *testing.T) {
	s := onLatest(t)
	s.create(broker.Queue{Name: "q"}, "0")
	first := s.subscribe(s.b, "q", shared(1))
	stale := s.take(first, 1)
	s.finish(first)
	second := s.subscribe(s.b, "q", shared(1))
	s.take(second, 1)
	s.finish(second, stale...)
	s.holds("q", 1)
}

func TestReleaseKeepsAClassicQueuesOrder(t *testing.T) {
	onEachVersion(t, func(s *site) {
		s.declare("q", classic, nil, numbers(0, 5)...)
		sub := s.subscribe(s.b, "q", shared(3))
		held := s.take(sub, 3)
		sub.Stop()
		sub.Release(held[1])
		s.finish(sub, held[0], held[2])
		assert.Equal(s, []string{"1", "3", "4"}, bodies(s.drain("q", 3)))
	})
}

func TestHoldBeyondTheConsumerTimeout(t *testing.T) {
	const timeout = 2 * time.Second
	short := amqp.Table{amqp.ConsumerTimeoutArg: timeout.Milliseconds()}
	outlast := func(s *site, queue string, options broker.SubscribeOptions) {
		s.Helper()
		sub := s.subscribe(s.b, queue, options)
		held := s.take(sub, 2)
		sub.Ack(held[1])
		s.silent(sub, 2*timeout)
		s.finish(sub, held[0])
		s.holds(queue, 0)
	}
	timesOut := func(s *site, queue string, options broker.SubscribeOptions) {
		s.Helper()
		sub := s.subscribe(s.b, queue, options)
		receive(s, sub.Done())
		require.ErrorContains(s, sub.Err(), "timed out")
		// This node checks so often that it may close the channel twice, and then it ends the connection too.
		s.eventually(func(c *assert.CollectT) {
			conn, err := s.b.consuming.get(s.ctx)
			require.NoError(c, err)
			assert.NoError(c, conn.borrow((*channel).ping))
		})
	}
	long := broker.SubscribeOptions{Prefetch: 2, Hold: 3 * time.Hour}

	t.Parallel()
	t.Run("announced", func(t *testing.T) {
		onEachVersion(t, func(s *site) {
			s.declare("quorum", quorum, short, "0", "1")
			s.declare("classic", classic, short, "0", "1")
			outlast(s, "quorum", long)
			outlast(s, "classic", broker.SubscribeOptions{Prefetch: 2, Hold: long.Hold, Exclusive: true})
			s.holds(anchors, 1)
		})
	})
	t.Run("learned", func(t *testing.T) {
		onEachVersion(t, func(s *site) {
			s.declare("q", quorum, short, "0", "1")
			timesOut(s, "q", shared(2))
			outlast(s, "q", shared(2))
		})
	})
	t.Run("refused", func(t *testing.T) {
		onEachVersion(t, func(s *site) {
			s.policy(".*", object{"consumer-timeout": timeout.Milliseconds()})
			s.declare("q", quorum, nil, "0")
			timesOut(s, "q", long)
			_, err := s.b.Subscribe(s.ctx, "q", long)
			assert.ErrorIs(s, err, broker.ErrInvalid)
			assert.ErrorContains(s, err, "consumer timeout is 2s")
			assert.ErrorIs(s, s.b.CreateQueue(s.ctx, broker.Queue{Name: "q", Hold: 2 * maxHold}), broker.ErrInvalid)
		})
	})
}
