package deadletter

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/testkit"
	"github.com/wasmworker/wasmworker/worker"
)

func TestReplayResetsTheCountAndKeepsTheRest(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		// Another queue is bound where the message was first published.
		exchange, bystander := r.Source+".events", r.Source+".bystander"
		r.create(bystander)
		require.NoError(r, r.broker.CreateExchange(r.Context(), exchange, broker.Fanout))
		require.NoError(r, r.broker.Bind(r.Context(), bystander, exchange, ""))
		m := r.dead(1, "tenant", "acme", worker.HeaderRequeues, "5", worker.HeaderStack, "main()")
		m.Exchange, m.RoutingKey, m.CorrelationID, m.ContentType = exchange, "paid", "c", "application/json"
		m.Body = []byte(`{"payload": {"n" : 1.0} ,"requeueCount":5,"Extra":[1]}`)
		r.bury(m, r.dead(2, worker.HeaderQueue, "another-worker"))

		var last [2]int
		require.Equal(r, 1, r.replay(Selector{}, ReplayOptions{Progress: func(done, total int) { last = [2]int{done, total} }}))
		assert.Equal(r, [2]int{1, 1}, last)
		m.Headers = map[string]any{"tenant": "acme", worker.HeaderReplayed: "true"}
		m.Body = []byte(`{"payload": {"n" : 1.0} ,"requeueCount":0,"Extra":[1]}`)
		assert.Equal(r, []broker.Message{m}, r.replayed())
		r.awaitReady(bystander, 0)
		r.awaitReady(r.Name, 1)
	})
}

func TestLimitTakesWhatListShows(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		r.buryShuffled(30)
		r.bury(r.dead(9), r.dead(9))
		require.Equal(r, 5, r.replay(Selector{Limit: 5}, ReplayOptions{DryRun: true}))
		n, err := r.Discard(r.Context(), Selector{}, DiscardOptions{DryRun: true})
		require.NoError(r, err)
		require.Equal(r, 32, n)

		require.Equal(r, 5, r.replay(Selector{Limit: 5}, ReplayOptions{}))
		assert.ElementsMatch(r, ids(0, 5), idsOf(r.replayed()))
		n, err = r.Discard(r.Context(), Selector{Limit: 6}, DiscardOptions{})
		require.NoError(r, err)
		assert.Equal(r, 6, n)
		assert.Equal(r, ids(9, 30), r.listed(Selector{}), "one of the three copies stays")
		assert.Empty(r, r.replayed())
	})
}

func TestMendedBody(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		r.bury(r.dead(1), r.dead(2), r.dead(2, "twin", "yes"))
		for _, c := range []struct {
			ids        []string
			body, want string
		}{
			{nil, `{}`, "exactly one id"}, {ids(1, 3), `{}`, "exactly one id"},
			{ids(1, 2), `{`, "not JSON"}, {ids(2, 3), `{}`, "2 dead letters have that id"},
		} {
			_, err := r.Replay(r.Context(), Selector{IDs: c.ids}, ReplayOptions{Body: []byte(c.body)})
			require.ErrorIs(r, err, ErrBadRequest)
			require.ErrorContains(r, err, c.want)
		}
		require.Equal(r, 1, r.replay(Selector{IDs: ids(1, 2)}, ReplayOptions{Body: []byte(`{"mended":true}`)}))
		sent := r.replayed()
		require.Equal(r, ids(1, 2), idsOf(sent))
		assert.Equal(r, `{"mended":true}`, string(sent[0].Body))
		assert.Equal(r, []string{id(2), id(2)}, r.listed(Selector{}))
	})
}

// publishing is a broker whose Publish is replaced.
type publishing struct {
	broker.Broker
	publish func(context.Context, broker.Publication) <-chan error
}

func (p publishing) Publish(ctx context.Context, publications ...broker.Publication) <-chan error {
	return p.publish(ctx, publications[0])
}

func TestReplayEndsThoughLettersComeStraightBack(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		const n = 1100 // more than the broker hands over at once
		r.buryShuffled(n)
		var sent atomic.Int64
		r.Broker = publishing{r.broker, func(ctx context.Context, _ broker.Publication) <-chan error {
			// From a host whose clock is behind, so the time does not give it away.
			again := r.dead(-int(sent.Add(1)))
			return r.broker.Publish(ctx, broker.Publication{To: broker.Address{Queue: r.Name}, Message: again})
		}}
		require.Equal(r, n, r.replay(Selector{}, ReplayOptions{}))
		r.round = 20 * time.Millisecond
		require.Equal(r, 30, r.replay(Selector{Since: at(-30), Until: at(n)}, ReplayOptions{Rate: 200}))
		assert.EqualValues(r, n+30, sent.Load())
		r.awaitReady(r.Name, n)
	})
}

func TestReplayThatIsCutOffLosesNothing(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		const n = 300
		r.buryShuffled(n)
		doomed, q, sent := r.connect(), r.Queue, 0
		q.Broker = publishing{doomed, func(ctx context.Context, p broker.Publication) <-chan error {
			switch sent++; {
			case sent < n/3:
				return doomed.Publish(ctx, p)
			case sent == n/2:
				doomed.Close()
				return doomed.Publish(ctx, p)
			}
			lost := make(chan error, 1) // it never left the socket
			context.AfterFunc(ctx, func() { lost <- ctx.Err() })
			return lost
		}}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		ended := make(chan error, 1)
		go func() {
			_, err := q.Replay(ctx, Selector{}, ReplayOptions{})
			ended <- err
		}()
		testkit.Eventually(r, "the cut", func() bool { return !doomed.Connected() })
		cancel()
		require.Error(r, testkit.Receive(r, "the end", ended))

		r.patience = testkit.Patience
		require.GreaterOrEqual(r, r.replay(Selector{}, ReplayOptions{}), n-n/3)
		assert.Equal(r, ids(0, n), slices.Compact(slices.Sorted(slices.Values(idsOf(r.replayed())))))
		assert.Empty(r, r.list(Selector{}))
	})
}

func TestInterruptedReplayMakesNoDuplicates(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		r.buryShuffled(300)
		ctx, interrupt := context.WithCancel(r.Context())
		defer interrupt()
		q, sent := r.Queue, 0
		q.Broker = publishing{r.broker, func(ctx context.Context, p broker.Publication) <-chan error {
			if sent++; sent == 100 {
				interrupt()
			}
			return r.broker.Publish(ctx, p)
		}}
		n, err := q.Replay(ctx, Selector{}, ReplayOptions{})
		require.ErrorIs(r, err, context.Canceled)
		assert.Equal(r, 100, n)
		assert.Equal(r, 200, r.replay(Selector{}, ReplayOptions{}))
		assert.ElementsMatch(r, ids(0, 300), idsOf(r.replayed()))
	})
}

func TestLettersStayIfTheirQueueIsGone(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		r.buryShuffled(20)
		require.NoError(r, r.broker.DeleteQueue(r.Context(), r.Source))
		n, err := r.Replay(r.Context(), Selector{}, ReplayOptions{})
		require.ErrorIs(r, err, broker.ErrNotFound)
		assert.Zero(r, n)
		assert.Equal(r, ids(0, 20), r.listed(Selector{}))
	})
}

func TestSlowReplayOutlastsTheConsumerTimeout(t *testing.T) {
	on(t, []string{"quorum", "classic"}, func(r *rig) {
		_, err := r.channel().QueueDeclare(r.Name, true, false, false, false,
			amqp.Table{amqp.QueueTypeArg: r.kind, amqp.ConsumerTimeoutArg: int32(3000)})
		require.NoError(r, err)
		for n := range 8 {
			r.bury(r.dead(n))
		}
		r.round = time.Second
		start := time.Now()
		require.Equal(r, 8, r.replay(Selector{}, ReplayOptions{Rate: 1.5}))
		assert.GreaterOrEqual(r, time.Since(start), 14*time.Second/3, "faster than its rate")
		assert.Equal(r, ids(0, 8), idsOf(r.replayed()))
	})
}

func TestOtherQueuesLettersAreShownButLeft(t *testing.T) {
	on(t, []string{"embedded"}, func(r *rig) {
		r.Name = "error"
		r.create("error")
		from := func(queue string) broker.Message {
			return broker.Message{ID: queue, Body: []byte("{}"), Headers: map[string]any{"NServiceBus.FailedQ": queue}}
		}
		for _, s := range []Selector{{}, {Limit: 5}} {
			r.bury(from(r.Source), from("billing"))
			require.Equal(r, []string{"billing", r.Source}, r.listed(s))
			n, err := r.Discard(r.Context(), s, DiscardOptions{})
			require.ErrorIs(r, err, ErrElsewhere)
			assert.True(r, strings.Contains(err.Error(), `"billing"`), err)
			assert.Equal(r, 1, n)
			assert.Equal(r, 1, r.replay(Selector{IDs: []string{"billing"}}, ReplayOptions{}))
		}
	})
}
