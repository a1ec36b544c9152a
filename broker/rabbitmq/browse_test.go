package rabbitmq

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
)

func TestDeepLooksKeepOrder(t *testing.T) {
	onEachVersion(t, func(s *site) {
		want := numbers(0, 3*minWindow+5)
		s.create(broker.Queue{Name: "q"}, want...)
		for range 4 { // the third renews them all
			require.Equal(s, want, bodies(s.peek(s.b, "q", broker.BrowseOptions{Owned: true})))
		}
		s.holds("q", len(want))
	})
}

func TestPeekLeavesAClassicQueueAsItIs(t *testing.T) {
	onEachVersion(t, func(s *site) {
		_, err := s.raw().QueueDeclare("q", true, true, false, false, nil) // auto-delete
		require.NoError(s, err)
		s.publish(to("q", numbers(0, 6)...)...)
		for _, b := range []*Broker{s.b, s.open(Options{NoDeclare: true})} {
			for _, limit := range []int{4, 2, 6, 3} {
				assert.Equal(s, numbers(0, limit), bodies(s.peek(b, "q", broker.BrowseOptions{Limit: limit})))
			}
		}
		s.holds("q", 6)
	})
}

// A classic queue learns from the end of a channel's process, which comes after the channel has closed.
func TestAClassicQueueIsWholeOnceALookIsOver(t *testing.T) {
	onEachVersion(t, func(s *site) {
		s.declare("q", classic, nil, "0", "1")
		b, ch := s.open(Options{NoDeclare: true}), s.raw()
		for round := range 200 {
			require.Len(s, s.peek(b, "q", broker.BrowseOptions{Owned: round%2 == 0}), 2)
			q, err := ch.QueueDeclarePassive("q", true, false, false, false, nil)
			require.NoError(s, err)
			require.Equal(s, 2, q.Messages, "round %d", round)
		}
	})
}

func TestPeekAtAnOrderedQueueAtRest(t *testing.T) {
	s := onLatest(t)
	s.create(broker.Queue{Name: "classic", Type: classic, Ordered: true}, "0", "1")
	s.create(broker.Queue{Name: "quorum", Ordered: true}, "0", "1")
	assert.Len(s, s.peek(s.b, "classic", broker.BrowseOptions{}), 2)
	assert.ErrorIs(s, s.b.Browse(s.ctx, "quorum", broker.BrowseOptions{}, nil), broker.ErrOrdered)
}

func TestLooksThatCannotSee(t *testing.T) {
	s := onLatest(t)
	s.declare("single", quorum, amqp.Table{amqp.SingleActiveConsumerArg: true}, "0", "1")
	s.take(s.subscribe(s.b, "single", shared(1)), 1)
	assert.ErrorIs(s, s.b.Browse(s.ctx, "single", broker.BrowseOptions{}, nil), broker.ErrBusy)

	s.declare("stream", stream, nil, "0")
	assert.ErrorIs(s, s.b.Browse(s.ctx, "stream", broker.BrowseOptions{}, nil), broker.ErrUnsupported)
	assert.ErrorIs(s, s.b.CreateQueue(s.ctx, broker.Queue{Name: "stream", Retries: true}), broker.ErrUnsupported)
}

func TestSecondLookAtAClassicQueueIsBusy(t *testing.T) {
	s := onLatest(t)
	s.declare("q", classic, nil, "0", "1")
	owned := broker.BrowseOptions{Owned: true}
	require.NoError(s, s.b.Browse(s.ctx, "q", owned, func(*broker.Delivery) (broker.Removal, error) {
		assert.ErrorIs(s, s.open(Options{}).Browse(s.ctx, "q", owned, nil), broker.ErrBusy)
		return nil, nil
	}))
	assert.Len(s, s.peek(s.b, "q", owned), 2)
}
