package brokertest

import (
	"errors"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
)

func makingWhatExists(s *scene) {
	q := s.queue("0")
	require.NoError(s, s.host().CreateQueue(s.ctx, broker.Queue{Name: q}))
	require.NoError(s, s.b.CreateQueue(s.ctx, broker.Queue{Name: q, Type: "classic", MaxPriority: 5}))
	require.NoError(s, s.b.CreateQueue(s.ctx, broker.Queue{Name: q, Ordered: true}))

	x := s.exchange(broker.Direct)
	require.NoError(s, s.b.CreateExchange(s.ctx, x, broker.Fanout))
	s.bind(q, x, "k", "k")
	assert.ErrorIs(s, s.try(via(x, "other")), broker.ErrNoRoute, "the exchange is still direct")
	s.publish(via(x, "k"))
	assert.Equal(s, []string{"0", "k"}, bodies(s.drain(q, 2)))
}

func missingQueue(s *scene) {
	q := unique()
	_, queueErr := s.b.Queue(s.ctx, q)
	_, purgeErr := s.b.Purge(s.ctx, q)
	_, subscribeErr := s.b.Subscribe(s.ctx, q, broker.SubscribeOptions{Prefetch: 1})
	for call, err := range map[string]error{
		"Queue": queueErr, "Purge": purgeErr, "Subscribe": subscribeErr,
		"Publish": s.try(to(q, "0")...),
		"Browse":  s.b.Browse(s.ctx, q, broker.BrowseOptions{}, keep),
		"Bind":    s.b.Bind(s.ctx, q, s.exchange(broker.Direct), "k"),
	} {
		assert.ErrorIs(s, err, broker.ErrNotFound, call)
		assert.ErrorContains(s, err, q, call)
	}
	s.create(broker.Queue{Name: q}, "1")
	assert.Equal(s, []string{"1"}, bodies(s.drain(q, 1)))
}

func missingExchange(s *scene) {
	q, x := s.queue(), unique()
	for _, err := range []error{s.b.Bind(s.ctx, q, x, "k"), s.try(via(x, "k"))} {
		assert.ErrorIs(s, err, broker.ErrNotFound)
		assert.ErrorContains(s, err, x)
	}
	s.publish(to(q, "0")...)
}

func noDeclareOnlyLooks(s *scene) {
	b := s.closing(s.driver.OpenNoDeclare(s.T))
	q, x := unique(), unique()
	for name, err := range map[string]error{
		q: b.CreateQueue(s.ctx, broker.Queue{Name: q}),
		x: b.CreateExchange(s.ctx, x, broker.Direct),
	} {
		assert.ErrorIs(s, err, broker.ErrNotFound)
		assert.ErrorContains(s, err, name)
	}
	_, err := s.b.Queue(s.ctx, q)
	require.ErrorIs(s, err, broker.ErrNotFound)

	s.create(broker.Queue{Name: q}, "0")
	require.NoError(s, s.b.CreateExchange(s.ctx, x, broker.Direct))
	assert.NoError(s, b.CreateQueue(s.ctx, broker.Queue{Name: q}))
	assert.NoError(s, b.CreateExchange(s.ctx, x, broker.Direct))
	assert.Equal(s, []string{"0"}, bodies(s.take(s.subscribe(b, q, 1), 1)))
}

func namesStayText(s *scene) {
	base := unique()
	suffixes := []string{".a", ".A", ".*", ".>", ".#", "_a", " a", "/../a", "%2Ea", ".ä" + strings.Repeat("é", 90)}
	for _, suffix := range suffixes {
		s.create(broker.Queue{Name: base + suffix}, suffix)
	}
	for _, suffix := range suffixes {
		info, err := s.b.Queue(s.ctx, base+suffix)
		require.NoError(s, err)
		assert.Equal(s, base+suffix, info.Name)
		assert.Equal(s, []string{suffix}, bodies(s.drain(base+suffix, 1)))
	}
}

func purge(s *scene) {
	q := s.queue(numbers(0, 10)...)
	sub := s.subscribe(s.b, q, 3)
	s.take(sub, 3)
	s.holds(q, 7, 3)
	n, err := s.host().Purge(s.ctx, q)
	require.NoError(s, err)
	assert.Equal(s, 7, n)
	s.close(sub)
	assert.ElementsMatch(s, numbers(0, 3), bodies(s.drain(q, 3)), "what was held is not purged")
}

func deleteQueue(s *scene) {
	q, x := s.queue("0"), s.exchange(broker.Fanout)
	s.bind(q, x, "")
	s.publish(via(x, "1"))
	require.NoError(s, s.host().DeleteQueue(s.ctx, q))
	_, err := s.b.Queue(s.ctx, q)
	assert.ErrorIs(s, err, broker.ErrNotFound)
	assert.ErrorIs(s, s.try(to(q, "2")...), broker.ErrNotFound)

	s.create(broker.Queue{Name: q}, "3")
	assert.ErrorIs(s, s.try(via(x, "4")), broker.ErrNoRoute, "bindings go with their queue")
	assert.Equal(s, []string{"3"}, bodies(s.drain(q, 1)))
}

func queues(s *scene) {
	q := s.queue("0", "1")
	s.create(broker.Queue{Name: broker.InternalPrefix + unique()})
	s.eventually(func(c *assert.CollectT) {
		all, err := s.b.Queues(s.ctx)
		if errors.Is(err, broker.ErrUnsupported) {
			return
		}
		require.NoError(c, err)
		var names []string
		for _, info := range all {
			names = append(names, info.Name)
			assert.False(c, strings.HasPrefix(info.Name, broker.InternalPrefix), info.Name)
		}
		assert.True(c, slices.IsSorted(names))
		require.Contains(c, names, q)
		assert.Equal(c, 2, all[slices.Index(names, q)].Ready)
	})
}

func (s *scene) exchange(kind broker.ExchangeKind) string {
	s.Helper()
	name := unique() + ". *>"
	require.NoError(s, s.b.CreateExchange(s.ctx, name, kind))
	return name
}

// bind binds on another host than the one that publishes.
func (s *scene) bind(queue, exchange string, keys ...string) {
	s.Helper()
	b := s.host()
	for _, key := range keys {
		require.NoError(s, b.Bind(s.ctx, queue, exchange, key))
	}
}

// via is a publication whose body is its key.
func via(exchange, key string) broker.Publication {
	return broker.Publication{To: broker.Address{Exchange: exchange, Key: key}, Message: broker.Message{Body: []byte(key)}}
}

func directExchange(s *scene) {
	x, a, b := s.exchange(broker.Direct), s.queue(), s.queue()
	assert.ErrorIs(s, s.try(via(x, "a")), broker.ErrNoRoute)
	s.bind(a, x, "a", "both", "*")
	s.publish(via(x, "a"), via(x, "*"))
	s.bind(b, x, "both")
	s.publish(via(x, "both"))
	assert.ErrorIs(s, s.try(via(x, "b")), broker.ErrNoRoute)

	assert.Equal(s, []string{"a", "*", "both"}, bodies(s.drain(a, 3)))
	d := s.drain(b, 1)[0]
	assert.Equal(s, x, d.Exchange)
	assert.Equal(s, "both", d.RoutingKey)
}

func fanoutExchange(s *scene) {
	x, a, b := s.exchange(broker.Fanout), s.queue(), s.queue()
	s.bind(a, x, "", "again")
	s.bind(b, x, "ignored")
	s.publish(via(x, "0"), via(x, "1"))
	assert.Equal(s, numbers(0, 2), bodies(s.drain(a, 2)), "two bindings make one copy")
	assert.Equal(s, numbers(0, 2), bodies(s.drain(b, 2)))
}

func topicExchange(s *scene) {
	x := s.exchange(broker.Topic)
	keys := []string{"", "a", "a.b", "a.b.c", "a.c", "c", "a.>", "a..c"}
	want := map[string][]string{
		"#":     keys,
		"*":     {"a", "c"},
		"a.*":   {"a.b", "a.c", "a.>"},
		"a.#":   {"a", "a.b", "a.b.c", "a.c", "a.>", "a..c"},
		"a.#.c": {"a.b.c", "a.c", "a..c"},
		"*.*.c": {"a.b.c", "a..c"},
		"a.>":   {"a.>"},
	}
	bound := map[string]string{}
	for pattern := range want {
		bound[pattern] = s.queue()
		s.bind(bound[pattern], x, pattern)
	}
	for _, key := range keys {
		s.publish(via(x, key))
	}
	for pattern, matches := range want {
		s.holds(bound[pattern], len(matches), 0)
		assert.Equal(s, matches, bodies(s.drain(bound[pattern], len(matches))), pattern)
	}
}
