package rabbitmq

import (
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
)

const (
	tick = 16 * time.Millisecond
	// ample is a delay within which a busy broker can delete a few queues.
	ample = 512 * tick
)

func later(delay time.Duration, publications []broker.Publication) []broker.Publication {
	for i := range publications {
		publications[i].Delay = delay
	}
	return publications
}

func (s *site) remove(queue string) {
	s.Helper()
	_, err := s.raw().QueueDelete(queue, false, false, false)
	require.NoError(s, err)
}

func (s *site) awaitNothingPending(b *Broker, queue string) {
	s.Helper()
	s.eventually(func(c *assert.CollectT) {
		pending, err := b.Pending(s.ctx, queue)
		assert.NoError(c, err)
		assert.False(c, pending)
	})
}

func TestDelaysArriveInTheOrderThatTheyFallDue(t *testing.T) {
	onEachVersion(t, func(s *site) {
		s.declare("q", classic, nil)
		delays := []time.Duration{tick, 127 * tick, 262 * tick}
		for _, delay := range delays {
			s.publish(after(delay, "q", "makes the route"))
		}
		s.drain("q", len(delays))

		sub, start := s.subscribe(s.b, "q", shared(10)), time.Now()
		s.publish(after(delays[2], "q", "2"), after(delays[1], "q", "1"), after(delays[0], "q", "0"))
		for i, delay := range delays {
			require.Equal(s, []string{strconv.Itoa(i)}, bodies(s.take(sub, 1)))
			assert.GreaterOrEqual(s, time.Since(start), delay)
		}
		s.silent(sub, quiet)
	})
}

func TestStuckDestinationHoldsUpNoOther(t *testing.T) {
	onEachVersion(t, func(s *site) {
		s.declare("full", classic, amqp.Table{"x-max-length": 0, "x-overflow": "reject-publish"})
		s.create(broker.Queue{Name: "deleted", Retries: true})
		s.create(broker.Queue{Name: "q", Retries: true})
		s.publish(later(ample, append(to("full", numbers(0, 100)...), to("deleted", numbers(0, 100)...)...))...)
		s.remove("deleted")
		s.publish(after(ample, "q", "0"))
		s.drain("q", 1)
		assert.ErrorIs(s, s.try(after(ample, "deleted", "")), broker.ErrNotFound)
	})
}

func TestOrphansAreAdopted(t *testing.T) {
	onEachVersion(t, func(s *site) {
		s.policy("orphans", object{"delivery-limit": policyLimit})
		s.create(broker.Queue{Name: "q", Retries: true})
		s.publish(later(ample, to("q", numbers(0, 3)...))...)
		require.NoError(s, s.b.DeleteQueue(s.ctx, "q"))
		s.holds(orphans, 3)
		for range 2 * policyLimit {
			s.create(broker.Queue{Name: "other", Retries: true})
			s.holds(orphans, 3)
		}
		s.create(broker.Queue{Name: "q", Retries: true})
		got := s.drain("q", 3)
		assert.Equal(s, numbers(0, 3), bodies(got))
		assert.Equal(s, "q", got[0].RoutingKey)
		assert.Empty(s, got[0].Headers)
		s.holds(orphans, 0)
	})
}

func TestWorkersThatStartTogetherAllAdoptTheirOrphans(t *testing.T) {
	s := onLatest(t)
	queues := numbers(0, 6)
	for _, q := range queues {
		s.create(broker.Queue{Name: q, Retries: true})
	}
	for _, q := range queues {
		s.remove(gateName(broker.Address{Queue: q}))
		s.publish(broker.Publication{To: broker.Address{Exchange: ladderExit, Key: "4.to." + digest(broker.Address{Queue: q})}})
		require.NoError(s, s.b.ensure(s.ctx, gateLayout(broker.Address{Queue: q}))) // so that all come to look at once
	}
	s.holds(orphans, len(queues))
	var starting sync.WaitGroup
	for _, q := range queues {
		starting.Go(func() { assert.NoError(s, s.b.CreateQueue(s.ctx, broker.Queue{Name: q, Retries: true})) })
	}
	starting.Wait()
	for _, q := range queues {
		s.holds(q, 1)
	}
}

func TestNothingIsRememberedOfQueuesThatAreNotThere(t *testing.T) {
	s := onLatest(t)
	assert.ErrorIs(s, s.b.Browse(s.ctx, "mistyped", broker.BrowseOptions{}, nil), broker.ErrNotFound)
	assert.ErrorIs(s, s.try(after(tick, "absent", "")), broker.ErrNotFound)
	s.create(broker.Queue{Name: "deleted"})
	s.peek(s.b, "deleted", broker.BrowseOptions{})
	require.NoError(s, s.b.DeleteQueue(s.ctx, "deleted"))
	assert.Empty(s, s.b.destinations)
}

func TestDeletedPartsAreMadeAgain(t *testing.T) {
	s := onLatest(t)
	q := broker.Queue{Name: "q", Retries: true}
	s.create(q)
	s.publish(after(tick, "q", "0"))
	s.holds("q", 1)

	s.remove(rung{n: 4}.name())
	assert.ErrorIs(s, s.try(after(tick, "q", "refused")), broker.ErrNotFound)
	s.publish(after(tick, "q", "1"))
	s.holds("q", 2)

	s.remove(tallyName("q"))
	s.remove(gateName(broker.Address{Queue: "q"}))
	s.publish(after(tick, "q", "2"))
	s.create(q)
	s.eventually(func(c *assert.CollectT) {
		require.NoError(c, s.b.CreateQueue(s.ctx, q))
		info, _ := s.b.count(s.ctx, "q")
		assert.Equal(c, 3, info.Messages)
	})
	assert.Equal(s, numbers(0, 3), bodies(s.drain("q", 3)))
}

// A gate that is deleted unnoticed makes orphans, and the sender that next checks the route finds them.
func TestOrphansAreAdoptedWithoutARestart(t *testing.T) {
	s := onLatest(t)
	s.create(broker.Queue{Name: "q", Retries: true})
	s.publish(after(ample, "q", "0"))
	s.remove(gateName(broker.Address{Queue: "q"}))
	s.holds(orphans, 1)
	s.publish(after(tick, "q", "1"))
	assert.ElementsMatch(s, numbers(0, 2), bodies(s.drain("q", 2)))
}

func TestDelayToAnExchange(t *testing.T) {
	onEachVersion(t, func(s *site) {
		p := broker.Publication{To: broker.Address{Exchange: "x", Key: "a.b"}, Delay: tick}
		assert.ErrorIs(s, s.try(p), broker.ErrNotFound)
		require.NoError(s, s.b.CreateExchange(s.ctx, "x", broker.Topic))
		for _, q := range []string{"one", "two"} {
			s.create(broker.Queue{Name: q})
			require.NoError(s, s.b.Bind(s.ctx, q, "x", "a.*"))
		}
		s.publish(p)
		for _, q := range []string{"one", "two"} {
			d := s.drain(q, 1)[0]
			assert.Equal(s, []string{"x", "a.b"}, []string{d.Exchange, d.RoutingKey})
		}
		assert.ErrorIs(s, <-s.open(Options{NoDeclare: true}).Publish(s.ctx, p), broker.ErrUnsupported)
	})
}

func TestUrgentDelayDoesNotHoldBackAnOlderOne(t *testing.T) {
	s := onLatest(t)
	s.declare("q", classic, nil)
	const delay = 256 * tick
	urgent := after(delay, "q", "urgent")
	urgent.Priority = 9
	sub := s.subscribe(s.b, "q", shared(10))
	s.publish(after(delay, "q", "older"))
	s.silent(sub, quiet)
	s.publish(urgent)
	assert.Equal(s, []string{"older", "urgent"}, bodies(s.take(sub, 2)))
}

func TestTallyGetsOnlyWhatExtendsIt(t *testing.T) {
	s := onLatest(t)
	s.create(broker.Queue{Name: "q", Retries: true})
	s.publish(later(time.Hour, to("q", numbers(0, 200)...))...)
	s.publish(after(time.Minute, "q", ""))
	s.holds(tallyName("q"), 1)
	s.publish(after(2*time.Hour, "q", ""))
	s.holds(tallyName("q"), 2)
}

func TestPendingEndsWhenAnotherHostTookTheMessage(t *testing.T) {
	onEachVersion(t, func(s *site) {
		s.create(broker.Queue{Name: "q", Retries: true})
		sub := s.subscribe(s.open(Options{}), "q", shared(1))
		s.publish(after(tick, "q", "0"))
		s.finish(sub, s.take(sub, 1)...)
		s.awaitNothingPending(s.b, "q")
	})
}

func TestPendingOutlastsTheTallyWhileTheLadderIsLate(t *testing.T) {
	s := onLatest(t)
	s.declare("q", classic, amqp.Table{"x-max-length-bytes": 1, "x-overflow": "reject-publish"})
	sub := s.subscribe(s.b, "q", shared(1))
	s.publish(to("q", "h")...)
	s.take(sub, 1)
	s.publish(after(tick, "q", "too long to be let in"))
	s.holds(tallyName("q"), 0)
	pending, err := s.b.Pending(s.ctx, "q")
	require.NoError(s, err)
	assert.True(s, pending)
}

func TestPatienceForOwnRetries(t *testing.T) {
	due := time.Now()
	for name, c := range map[string]struct {
		retries                retries
		subscribers, consumers int
		want                   time.Duration
	}{
		"alone":           {retries{unseen: 1}, 1, 1, patienceAlone},
		"after a failure": {retries{unseen: 1, disturbed: true}, 1, 1, patienceDisturbed},
		"beside another":  {retries{unseen: 2000}, 1, 2, 3 * time.Second},
		"another earlier": {retries{unseen: 2000, shared: true}, 1, 1, 3 * time.Second},
		"not subscribed":  {retries{unseen: 1e6}, 0, 0, patienceAlone},
	} {
		d := destination{retries: c.retries, subscribers: c.subscribers}
		d.retries.latest = due
		assert.True(t, d.expecting(c.consumers, due.Add(c.want)), name)
		assert.False(t, d.expecting(c.consumers, due.Add(c.want+1)), name)
	}
}

func TestDelaysToAMissingExchangeUseUpNoGates(t *testing.T) {
	s := onLatest(t)
	for n := range maxExchangeGates + 1 {
		err := s.try(broker.Publication{To: broker.Address{Exchange: "absent", Key: fmt.Sprint(n)}, Delay: time.Second})
		require.ErrorIs(t, err, broker.ErrNotFound)
	}
}

func TestADelayedMessageThatLaterDiesKeepsItsRecordOfThat(t *testing.T) {
	onEachVersion(t, func(s *site) {
		s.declare("dead", classic, nil)
		s.declare("q", classic, amqp.Table{"x-message-ttl": int32(0), "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
		s.publish(after(time.Millisecond, "q", "late"))
		s.holds("dead", 1)
		assert.Equal(s, "q", s.peek(s.b, "dead", broker.BrowseOptions{Owned: true})[0].Header("x-last-death-queue"))
	})
}
