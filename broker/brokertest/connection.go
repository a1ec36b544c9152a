package brokertest

import (
	"context"
	"errors"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
)

func healthUntilClosed(s *scene) {
	q := s.queue()
	assert.True(s, s.b.Connected())
	require.NoError(s, s.b.Health(s.ctx))

	require.NoError(s, s.b.Close())
	assert.False(s, s.b.Connected())
	assert.Error(s, s.b.Health(s.ctx))
	assert.Error(s, s.try(to(q, "late")...))
	_, err := s.b.Subscribe(s.ctx, q, broker.SubscribeOptions{Prefetch: 1})
	assert.Error(s, err)
}

func callsEndWithTheirContext(s *scene) {
	q := s.queue("0")
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	shown := false
	err := s.b.Browse(ctx, q, broker.BrowseOptions{Owned: true}, func(*broker.Delivery) (broker.Removal, error) {
		shown = true
		cancel()
		return make(chan error), nil
	})
	require.True(s, shown)
	require.ErrorIs(s, err, context.Canceled)
	assert.ErrorIs(s, receive(s, s.b.Publish(ctx, to(s.queue(), "1")...), "a failure"), context.Canceled)
	assert.Equal(s, []string{"0"}, bodies(s.drain(q, 1)), "a removal that never yields removes nothing")
}

func connections(s *scene) {
	s.queue("0")
	s.eventually(func(c *assert.CollectT) {
		all, err := s.b.Connections(s.ctx)
		if !errors.Is(err, broker.ErrUnsupported) {
			require.NoError(c, err)
			assert.NotEmpty(c, all)
		}
	})
}

func reconnects(s *scene) {
	q := s.queue()
	b, cut := s.driver.OpenFragile(s.T)
	s.closing(b)
	for range 2 {
		sub := s.subscribe(b, q, 1)
		cut()
		receive(s, sub.Done(), "the end of the subscription")
		require.Error(s, sub.Err())
		s.eventually(func(c *assert.CollectT) { assert.NoError(c, b.Health(s.ctx)) })
		assert.True(s, b.Connected())
	}
	s.eventually(func(c *assert.CollectT) { assert.NoError(c, <-b.Publish(s.ctx, to(q, "0")...)) })
	assert.Equal(s, []string{"0"}, bodies(s.take(s.subscribe(b, q, 1), 1)))
}
