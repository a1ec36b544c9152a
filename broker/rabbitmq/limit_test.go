package rabbitmq

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/testkit/rabbit"
)

const policyLimit = 3

// limitedQueue makes q, with a policy that drops a message at its fourth return.
func (s *site) limitedQueue(bodies ...string) {
	s.policy("^q$", object{"delivery-limit": policyLimit})
	s.create(broker.Queue{Name: "q"}, bodies...)
}

// returnsSurvived counts how often a bare client can give back the one message of a queue.
func (s *site) returnsSurvived(queue string, most int) int {
	for n := range most + 1 {
		ch := s.raw()
		_, found, err := ch.Get(queue, false)
		require.NoError(s, err)
		require.NoError(s, ch.Close())
		if !found {
			return n - 1
		}
		s.eventually(func(c *assert.CollectT) {
			q, err := s.b.count(s.ctx, queue)
			assert.NoError(c, err)
			assert.Zero(c, q.Consumers)
		})
	}
	return most
}

func TestTheBrokersDeliveryLimits(t *testing.T) {
	onEachVersion(t, func(s *site) {
		s.limitedQueue("0")
		s.create(broker.Queue{Name: "ours"}, "0")
		s.declare("theirs", quorum, nil, "0")
		assert.Equal(s, policyLimit, s.returnsSurvived("q", 25), "a policy beats our argument")
		assert.Equal(s, 25, s.returnsSurvived("ours", 25))
		assert.Equal(s, map[rabbit.Version]int{rabbit.V4: defaultDeliveryLimit, rabbit.V3: 25}[s.version], s.returnsSurvived("theirs", 25))
	})
}

func TestNothingThatTheDriverDoesReachesALimit(t *testing.T) {
	all := numbers(0, 8)
	rounds := map[string]func(s *site, round int){
		"drain": func(s *site, _ int) {
			sub := s.subscribe(s.b, "q", shared(10))
			held := s.take(sub, len(all))
			sub.Stop()
			for _, d := range held {
				assert.False(s, d.Redelivered)
				sub.Release(d)
			}
			s.finish(sub)
		},
		"death": func(s *site, round int) {
			b := s.open(Options{})
			// With no room to spare, a renewed message comes only once the queue has its original's acknowledgement.
			for _, d := range s.take(s.subscribe(b, "q", shared(len(all))), len(all)) {
				assert.Equal(s, round > 0, d.Redelivered)
				assert.Empty(s, d.Headers)
			}
			b.consuming.up().wire.Close()
		},
		"peek": func(s *site, round int) {
			assert.Len(s, s.peek(s.b, "q", broker.BrowseOptions{Limit: 1 + round%3}), 1+round%3)
		},
		"owned": func(s *site, round int) {
			limit := 1 + round%len(all)
			assert.Equal(s, all[:limit], bodies(s.peek(s.b, "q", broker.BrowseOptions{Owned: true, Limit: limit})))
		},
		"failed move": func(s *site, _ int) {
			assert.ErrorIs(s, s.b.Browse(s.ctx, "q", broker.BrowseOptions{Owned: true}, func(*broker.Delivery) (broker.Removal, error) {
				return s.b.Publish(s.ctx, to("absent", "")...), nil
			}), broker.ErrNotFound)
		},
		"shared": func(s *site, _ int) {
			assert.Equal(s, all, bodies(s.peek(s.b, "q", broker.BrowseOptions{Owned: true, Shared: true})))
		},
	}
	t.Parallel()
	for name, run := range rounds {
		t.Run(name, func(t *testing.T) {
			onEachVersion(t, func(s *site) {
				s.limitedQueue(all...)
				for round := range 4 * policyLimit {
					s.holds("q", len(all))
					run(s, round)
				}
				s.holds("q", len(all))
				assert.ElementsMatch(s, all, bodies(s.drain("q", len(all))))
			})
		})
	}
}

func TestExclusiveGivesUpOrderOnlyNearTheLimit(t *testing.T) {
	onEachVersion(t, func(s *site) {
		const limit = 6
		s.declare("argument", quorum, amqp.Table{"x-delivery-limit": limit}, "0", "1")
		s.policy("^policy$", object{"delivery-limit": limit})
		s.create(broker.Queue{Name: "policy", Ordered: true}, "0", "1")
		managed := s.open(Options{ManagementURL: s.node.ManagementURL()})
		s.eventually(func(c *assert.CollectT) {
			f, err := managed.currentFacts(s.ctx, "policy")
			assert.NoError(c, err)
			assert.Equal(c, limit, f.limit)
		})
		for queue, b := range map[string]*Broker{"argument": s.b, "policy": managed} {
			var heads []string
			for range limit + 3 {
				sub := s.subscribe(b, queue, exclusive(1))
				heads = append(heads, bodies(s.take(sub, 1))...)
				s.finish(sub)
			}
			assert.Equal(s, "000011110", strings.Join(heads, ""), queue)
			assert.ElementsMatch(s, numbers(0, 2), bodies(s.drain(queue, 2)))
		}
	})
}

func TestWornMessageIsDeliveredIfItCannotBeCopied(t *testing.T) {
	s := onLatest(t)
	s.declare("q", quorum, nil, "0")
	require.Equal(s, 2, s.returnsSurvived("q", 2))
	reader := s.open(Options{URLs: []string{s.user("", "", ".*")}, NoDeclare: true})

	err := reader.Browse(s.ctx, "q", broker.BrowseOptions{}, func(*broker.Delivery) (broker.Removal, error) { return nil, nil })
	assert.ErrorContains(s, err, "must be able to publish")
	d := s.take(s.subscribe(reader, "q", shared(1)), 1)[0]
	assert.True(s, d.Redelivered)
}

func TestALimitThatWasLiftedOrRaisedIsNotTakenForTheDefault(t *testing.T) {
	s := onLatest(t)
	s.declare("lifted", quorum, amqp.Table{"x-delivery-limit": int64(-1)})
	f, err := s.b.facts(s.ctx, "lifted")
	require.NoError(t, err)
	assert.Equal(t, noDeliveryLimit, f.limit)

	f = facts{limit: defaultDeliveryLimit}
	managedQueue{Policy: map[string]any{"delivery-limit": 1000.0}}.applyLimit(&f)
	assert.Equal(t, 1000, f.limit)
}
