package rabbitmq

import (
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
)

func TestTurnsOnUsersQueues(t *testing.T) {
	onEachVersion(t, func(s *site) {
		single := amqp.Table{amqp.SingleActiveConsumerArg: true}
		s.declare("classic", classic, nil, numbers(0, 20)...)
		s.declare("quorum", quorum, nil, numbers(0, 20)...)
		s.declare("single classic", classic, single, numbers(0, 20)...)
		s.declare("single quorum", quorum, single, numbers(0, 20)...)
		for _, q := range []string{"classic", "quorum", "single classic", "single quorum"} {
			doomed := s.open(Options{})
			first, second, third := s.subscribe(s.b, q, exclusive(5)), s.subscribe(doomed, q, exclusive(5)), s.subscribe(s.b, q, exclusive(5))
			held := s.take(first, 5)
			first.Stop()
			first.Ack(held[0])
			first.Release(held[1])
			s.silent(second, quiet)
			assert.ErrorIs(s, s.b.Browse(s.ctx, q, broker.BrowseOptions{}, nil), broker.ErrOrdered)
			s.finish(first)

			assert.Equal(s, numbers(1, 6), bodies(s.take(second, 5)), q)
			doomed.consuming.up().wire.Close()
			for _, want := range numbers(1, 20) {
				d := s.take(third, 1)[0]
				require.Equal(s, want, string(d.Body), q)
				third.Ack(d)
			}
			s.finish(third)
			s.holds(q, 0)
		}
	})
}

func TestTurnWaitsForAConsumerThatTakesNone(t *testing.T) {
	s := onLatest(t)
	s.declare("q", quorum, nil, numbers(0, 4)...)
	unordered := s.subscribe(s.b, "q", shared(2))
	s.take(unordered, 2)
	ordered := s.subscribe(s.b, "q", exclusive(10))
	s.silent(ordered, vacancyDoubt+time.Second)
	s.finish(unordered)
	assert.Equal(s, numbers(0, 4), bodies(s.take(ordered, 4)))
}

func TestTurnsEndWithTheirQueues(t *testing.T) {
	s := onLatest(t)
	for queue, deleted := range map[string]string{"a": "a", "b": turnName("b")} {
		s.create(broker.Queue{Name: queue, Ordered: true}, "0")
		holder, standby := s.subscribe(s.b, queue, exclusive(1)), s.subscribe(s.b, queue, exclusive(1))
		s.take(holder, 1)
		_, err := s.raw().QueueDelete(deleted, false, false, false)
		require.NoError(s, err)
		for _, sub := range []broker.Subscription{holder, standby} {
			receive(s, sub.Done())
			assert.Error(s, sub.Err())
		}
	}
}

func TestTurnSurvivesTheLossOfItsTokens(t *testing.T) {
	s := onLatest(t)
	s.policy(`^wasmworker\.turn`, object{"delivery-limit": 0})
	s.create(broker.Queue{Name: "q", Ordered: true}, "0")
	doomed := s.open(Options{})
	s.take(s.subscribe(doomed, "q", exclusive(1)), 1)
	standby := s.subscribe(s.b, "q", exclusive(1))
	_, err := s.b.Purge(s.ctx, turnName("q"))
	require.NoError(s, err)
	doomed.consuming.up().wire.Close()
	s.take(standby, 1)
}
