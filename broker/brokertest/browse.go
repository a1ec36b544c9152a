package brokertest

import (
	"errors"
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
)

var (
	owned     = broker.BrowseOptions{Owned: true}
	errVisits = errors.New("the visitor's own error")
)

func browseLosesNothing(s *scene) {
	assert.Empty(s, s.peek(s.queue(), broker.BrowseOptions{}))
	q := s.queue(numbers(0, 5)...)
	for range 25 { // more than a quorum queue's default limit of returns
		s.holds(q, 5, 0)
		seen := bodies(s.peek(q, broker.BrowseOptions{Limit: 3}))
		require.Len(s, seen, 3)
		require.Subset(s, numbers(0, 5), seen)
	}
	s.holds(q, 5, 0)
	assert.ElementsMatch(s, numbers(0, 5), bodies(s.peek(q, broker.BrowseOptions{})))
	assert.ElementsMatch(s, numbers(0, 5), bodies(s.drain(q, 5)))
}

func browseOwnedKeepsOrder(s *scene) {
	want := numbers(0, 1200)
	q := s.queue(want...)
	for range 2 {
		s.holds(q, len(want), 0)
		require.Equal(s, want, bodies(s.peek(q, owned)))
	}
	s.holds(q, len(want), 0)
	assert.Equal(s, want[:7], bodies(s.peek(q, broker.BrowseOptions{Owned: true, Limit: 7})))
}

func browseSkipsWhatIsHeld(s *scene) {
	q := s.queue(numbers(0, 6)...)
	s.take(s.subscribe(s.host(), q, 2), 2)
	s.holds(q, 4, 2)
	assert.ElementsMatch(s, numbers(2, 6), bodies(s.peek(q, broker.BrowseOptions{})))
}

func browseRemoves(s *scene) {
	q := s.queue(numbers(0, 6)...)
	require.NoError(s, s.b.Browse(s.ctx, q, owned, func(d *broker.Delivery) (broker.Removal, error) {
		if d.Body[0]%2 == 1 {
			return broker.Remove(), nil
		}
		return nil, nil
	}))
	s.holds(q, 3, 0)
	assert.Equal(s, []string{"0", "2", "4"}, bodies(s.peek(q, owned)))
	assert.ElementsMatch(s, []string{"0", "2", "4"}, bodies(s.drain(q, 3)))
}

func (s *scene) moveTo(queue string) broker.Visitor {
	return func(d *broker.Delivery) (broker.Removal, error) {
		return s.b.Publish(s.ctx, broker.Publication{To: broker.Address{Queue: queue}, Message: d.Message}), nil
	}
}

func browseMoves(s *scene) {
	want := numbers(0, 1200)
	from, into := s.queue(want...), s.queue()
	require.NoError(s, s.b.Browse(s.ctx, from, owned, s.moveTo(into)))
	s.holds(from, 0, 0)
	assert.Equal(s, want, bodies(s.drain(into, len(want))))
}

func browseEndsWhereItBegan(s *scene) {
	q, shown := s.queue(numbers(0, 50)...), 0
	require.NoError(s, s.b.Browse(s.ctx, q, owned, func(d *broker.Delivery) (broker.Removal, error) {
		shown++
		return broker.Remove(), <-s.b.Publish(s.ctx, to(q, string(d.Body))...)
	}))
	assert.Equal(s, 50, shown)
	assert.ElementsMatch(s, numbers(0, 50), bodies(s.drain(q, 50)))
}

func browseVisitorFails(s *scene) {
	q := s.queue(numbers(0, 5)...)
	// The first removal yields only after the visitor has gone on and failed.
	late := make(chan error, 1)
	err := s.b.Browse(s.ctx, q, owned, func(d *broker.Delivery) (broker.Removal, error) {
		if string(d.Body) == "0" {
			return late, nil
		}
		late <- nil
		return nil, errVisits
	})
	require.ErrorIs(s, err, errVisits)
	assert.ElementsMatch(s, numbers(1, 5), bodies(s.drain(q, 4)))
}

func browseRemovalFails(s *scene) {
	q := s.queue(numbers(0, 5)...)
	require.ErrorIs(s, s.b.Browse(s.ctx, q, owned, s.moveTo(unique())), broker.ErrNotFound)
	assert.ElementsMatch(s, numbers(0, 5), bodies(s.drain(q, 5)))

	// The removals that were asked for before one failed are still done.
	q, late := s.queue(numbers(0, 5)...), make(chan error, 1)
	require.ErrorIs(s, s.b.Browse(s.ctx, q, owned, func(d *broker.Delivery) (broker.Removal, error) {
		switch string(d.Body) {
		case "0":
			return late, nil
		case "4":
			late <- errVisits
		}
		return broker.Remove(), nil
	}), errVisits)
	assert.Equal(s, []string{"0"}, bodies(s.drain(q, 1)))
}

func browseBesideAnother(s *scene) {
	q, other := s.queue(numbers(0, 3)...), s.host()
	err := s.b.Browse(s.ctx, q, owned, func(*broker.Delivery) (broker.Removal, error) {
		assert.NoError(s, other.Browse(s.ctx, q, broker.BrowseOptions{Owned: true, Shared: true}, keep))

		var seen []string
		err := other.Browse(s.ctx, q, owned, func(d *broker.Delivery) (broker.Removal, error) {
			seen = append(seen, string(d.Body))
			return nil, nil
		})
		assert.True(s, errors.Is(err, broker.ErrBusy) || err == nil && slices.Equal(seen, numbers(0, 3)),
			"a second look is refused or sees everything; it saw %q and returned %v", seen, err)
		return nil, errVisits
	})
	require.ErrorIs(s, err, errVisits)
	s.holds(q, 3, 0)
	assert.Len(s, s.peek(q, owned), 3, "the queue is free again")
}
