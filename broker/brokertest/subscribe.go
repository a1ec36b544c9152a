package brokertest

import (
	"context"
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
)

func ackRemoves(s *scene) {
	q := s.queue(numbers(0, 6)...)
	s.holds(q, 6, 0)
	sub := s.subscribe(s.b, q, broker.MaxPrefetch)
	held := s.take(sub, 6)
	assert.Equal(s, numbers(0, 6), bodies(held))
	s.holds(q, 0, 6)
	s.consumers(q, 1)

	ack(sub, held[4], held[0], held[2])
	assert.NoError(s, sub.Err())
	s.close(sub)
	receive(s, sub.Done(), "Done")
	assert.NoError(s, sub.Err())
	assert.Nil(s, receive(s, sub.Deliveries(), "the end of the deliveries"))
	s.consumers(q, 0)
	assert.ElementsMatch(s, []string{"1", "3", "5"}, bodies(s.drain(q, 3)))
}

func (s *scene) consumers(queue string, n int) {
	s.Helper()
	s.eventually(func(c *assert.CollectT) {
		info, err := s.b.Queue(s.ctx, queue)
		require.NoError(c, err)
		assert.Equal(c, n, info.Consumers, "consumers")
	})
}

func subscribeOutlivesItsContext(s *scene) {
	q := s.queue()
	ctx, cancel := context.WithCancel(s.ctx)
	sub, err := s.b.Subscribe(ctx, q, broker.SubscribeOptions{Prefetch: 1})
	cancel()
	require.NoError(s, err)
	s.publish(to(q, "0", "1")...)
	ack(sub, s.take(sub, 1)...)
	assert.Equal(s, []string{"1"}, bodies(s.take(sub, 1)))
}

func prefetchBounds(s *scene) {
	q := s.queue(numbers(0, 20)...)
	sub := s.subscribe(s.b, q, 8)
	held := s.take(sub, 8)
	s.silent(sub)
	sub.Ack(held[7])
	assert.Equal(s, []string{"8"}, bodies(s.take(sub, 1)), "one Ack makes room for one, with no wait for more")
	s.silent(sub)
	s.holds(q, 11, 8)
}

func setPrefetch(s *scene) {
	q := s.queue(numbers(0, 100)...)
	sub := s.subscribe(s.b, q, 1)
	held := s.take(sub, 1)
	sub.SetPrefetch(20)
	held = append(held, s.take(sub, 19)...)
	assert.Equal(s, numbers(0, 20), bodies(held))

	// A lower prefetch may take a moment, in which more come.
	sub.SetPrefetch(2)
	held = append(held, s.settle(sub)...)
	ack(sub, held...)
	assert.Len(s, s.take(sub, 2), 2)
	s.silent(sub)
	s.close(sub)
	s.holds(q, 100-len(held), 0)
}

func stopEndsTheIntake(s *scene) {
	q := s.queue(numbers(0, 10)...)
	sub := s.subscribe(s.b, q, 4)
	held := s.take(sub, 1)
	sub.Stop()
	held = append(held, s.rest(sub)...)
	assert.LessOrEqual(s, len(held), 4)
	select {
	case <-sub.Done():
		s.Fatal("Stop ended the subscription")
	default:
	}
	ack(sub, held...)
	s.close(sub)
	left := s.drain(q, 10-len(held))
	assert.Equal(s, numbers(len(held), 10), bodies(left))
	assert.False(s, slices.ContainsFunc(left, redelivered), "nothing more was taken")
}

func redelivered(d *broker.Delivery) bool { return d.Redelivered }

// returned checks that a queue has the messages 0 to 4, of which the first three were held.
func (s *scene) returned(queue string) {
	s.Helper()
	all := s.drain(queue, 5)
	assert.ElementsMatch(s, numbers(0, 5), bodies(all))
	for _, d := range all {
		assert.Equal(s, string(d.Body) < "3", d.Redelivered, "Redelivered of %s", d.Body)
	}
}

func unacknowledgedReturn(s *scene) {
	q := s.queue(numbers(0, 5)...)
	sub := s.subscribe(s.b, q, 3)
	assert.False(s, slices.ContainsFunc(s.take(sub, 3), redelivered))
	s.close(sub)
	s.returned(q)
}

func closingTheBrokerReturns(s *scene) {
	q, b := s.queue(numbers(0, 5)...), s.host()
	sub := s.subscribe(b, q, 3)
	s.take(sub, 3)
	require.NoError(s, b.Close())
	receive(s, sub.Done(), "the end of the subscription")
	s.returned(q)
}

func deathRedelivers(s *scene) {
	q := s.queue(numbers(0, 5)...)
	b, cut := s.driver.OpenFragile(s.T)
	sub := s.subscribe(s.closing(b), q, 3)
	held := s.take(sub, 3)
	cut()
	receive(s, sub.Done(), "the end of the subscription")
	assert.Error(s, sub.Err())
	assert.Empty(s, s.rest(sub))
	sub.Ack(held[0]) // too late, and harmless
	s.returned(q)
}

func releaseNeverLoses(s *scene) {
	q := s.queue()
	m := fullMessage()
	s.publish(broker.Publication{To: broker.Address{Queue: q}, Message: m})
	for range 25 { // more than a quorum queue's default limit of returns
		sub := s.subscribe(s.b, q, 1)
		d := s.take(sub, 1)[0]
		sub.Stop()
		assert.Empty(s, s.rest(sub))
		sub.Release(d)
		s.close(sub)
	}
	s.same(m, s.drain(q, 1)[0])
}

func competingConsumers(s *scene) {
	q := s.queue()
	a, b := s.subscribe(s.b, q, 10), s.subscribe(s.host(), q, 10)
	s.consumers(q, 2)
	s.publish(to(q, numbers(0, 200)...)...)
	seen := s.take(a, 10)
	for len(seen) < 200 {
		d := s.take(b, 1)
		ack(b, d...)
		seen = append(seen, d...)
	}
	assert.ElementsMatch(s, numbers(0, 200), bodies(seen))
	s.holds(q, 0, 10)
}

func deletedQueueEndsSubscription(s *scene) {
	for _, exclusive := range []bool{false, true} {
		q := s.create(broker.Queue{Ordered: exclusive}, "0")
		options := broker.SubscribeOptions{Prefetch: 1, Exclusive: exclusive}
		sub, err := s.b.Subscribe(s.ctx, q, options)
		require.NoError(s, err)
		s.take(sub, 1)
		require.NoError(s, s.host().DeleteQueue(s.ctx, q))
		receive(s, sub.Done(), "the end of the subscription")
		assert.Error(s, sub.Err())
		assert.Empty(s, s.rest(sub))

		s.create(broker.Queue{Name: q, Ordered: exclusive}, "1")
		sub, err = s.b.Subscribe(s.ctx, q, options)
		require.NoError(s, err)
		assert.Equal(s, []string{"1"}, bodies(s.take(sub, 1)))
	}
}
