package deadletter

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/testkit"
	"github.com/wasmworker/wasmworker/worker"
)

func TestOrderIsSteadyAndLooksUseNothingUp(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		r.buryShuffled(40)
		for i := range 25 { // RabbitMQ's default delivery limit is 20
			require.Equal(r, ids(0, i+1), r.listed(Selector{Limit: i + 1}))
		}
		require.Equal(r, ids(0, 40), r.listed(Selector{}))
	})
}

func TestPagesShowEachLetterOnce(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		twin, bare := r.dead(2), broker.Message{Body: []byte("no id, no time")}
		r.bury(r.dead(3), twin, bare, twin, r.dead(1, worker.HeaderFailedAt, at(2).Format(time.RFC3339)), twin, bare, bare)
		all := r.list(Selector{})
		unnamed := all[0].ID
		require.Equal(r, []string{unnamed, unnamed, unnamed, id(1), id(2), id(2), id(2), id(3)}, r.listed(Selector{}))
		for _, size := range []int{1, 2} {
			for from, after := 0, ""; from < len(all); from += size {
				page := r.list(Selector{Limit: size, After: after})
				require.Len(r, page, size)
				for i, l := range page {
					require.Equal(r, all[from+i].Cursor, l.Cursor)
					after = l.Cursor
				}
			}
		}
		assert.Empty(r, r.list(Selector{After: all[7].Cursor}))
	})
}

func TestLargeBodiesGoThroughAFileThatIsRemoved(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		body := func(n int) []byte { return bytes.Repeat([]byte{0xf0 + byte(n), '\n'}, 600<<10) }
		for _, n := range []int{2, 0, 1} {
			m := r.dead(n)
			m.Body = body(n)
			r.bury(m)
		}
		letters := r.list(Selector{})
		require.Len(r, letters, 3)
		for n, l := range letters {
			m, err := l.Original()
			require.NoError(r, err)
			assert.True(r, bytes.Equal(body(n), m.Body), "letter %d", n)
		}
		left, err := os.ReadDir(r.TempDir)
		require.NoError(r, err)
		assert.Empty(r, left)
	})
}

func TestSelectors(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		wrapped := r.dead(3, worker.HeaderModule, "sha256:bb22")
		wrapped.Body = []byte(`{"Payload":{"name":"Zoë"},"RequeueCount":5,"MessageId":"inner"}`)
		r.bury(r.dead(0), r.dead(1, worker.HeaderReason, "Timeout"), r.dead(2, "tenant", "Acme"), wrapped,
			r.dead(4, worker.HeaderQueue, "another-worker"), broker.Message{ID: "foreign", Body: []byte("?")})
		for name, c := range map[string]struct {
			Selector
			want []string
		}{
			"all but another's":    {Selector{}, []string{"foreign", id(0), id(1), id(2), "inner"}},
			"ids":                  {Selector{IDs: []string{"inner", id(0), id(4), "absent"}}, []string{id(0), "inner"}},
			"reason":               {Selector{Reason: "timeout"}, []string{id(1)}},
			"module":               {Selector{Module: "sha256:bb22"}, []string{"inner"}},
			"module's start":       {Selector{Module: "BB"}, []string{"inner"}},
			"since":                {Selector{Since: at(2)}, []string{id(2), "inner"}},
			"until":                {Selector{Until: at(1)}, []string{id(0), id(1)}},
			"match in body":        {Selector{Match: "ZOË"}, []string{"inner"}},
			"match in header":      {Selector{Match: "acme"}, []string{id(2)}},
			"match in description": {Selector{Match: "invoice 1"}, []string{id(1)}},
			"no match in digest":   {Selector{Match: "aa11"}, nil},
			"together":             {Selector{Reason: "Rejected", Since: at(1), Limit: 1}, []string{id(2)}},
		} {
			assert.Equal(r, c.want, r.listed(c.Selector), name)
		}
		for _, bad := range []Selector{{Limit: -1}, {Module: "sha256:"}, {Group: "x"}, {After: "x"}, {Since: at(2), Until: at(1)}} {
			_, err := r.Discard(r.Context(), bad, DiscardOptions{})
			assert.ErrorIs(r, err, ErrBadRequest, "%+v", bad)
		}
	})
}

func TestSummary(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		slow := []string{worker.HeaderReason, "Timeout", worker.HeaderDescription, "over 30s"}
		r.bury(r.dead(5), r.dead(1), r.dead(3), r.dead(2, slow...), r.dead(4, slow...), r.dead(0, worker.HeaderModule, "sha256:bb22"))
		groups, err := r.Summary(r.Context(), Selector{})
		require.NoError(r, err)
		require.Len(r, groups, 3)
		assert.Equal(r, []Group{
			{groups[0].Key, "Rejected", "no invoice #", "sha256:aa11", 3, at(1), at(5), id(1)},
			{groups[1].Key, "Timeout", "over 30s", "sha256:aa11", 2, at(2), at(4), id(2)},
			{groups[2].Key, "Rejected", "no invoice 0", "sha256:bb22", 1, at(0), at(0), id(0)},
		}, groups)
		assert.Equal(r, []string{id(1), id(3), id(5)}, r.listed(Selector{Group: groups[0].Key}))

		first, err := r.Summary(r.Context(), Selector{Limit: 1})
		require.NoError(r, err)
		assert.Equal(r, groups[2:], first)
	})
}

func TestTwoLookersAreRightOrBusy(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		r.buryShuffled(200)
		other := r.Queue
		other.Broker = r.connect()
		var lookers sync.WaitGroup
		for _, q := range []Queue{r.Queue, r.Queue, other, other} {
			q.patience = testkit.Patience
			lookers.Go(func() {
				for range 3 {
					groups, err := q.Summary(r.Context(), Selector{})
					if assert.NoError(r, err) && assert.Len(r, groups, 1) {
						assert.Equal(r, 200, groups[0].Count)
					}
				}
			})
		}
		lookers.Wait()

		other.patience = time.Millisecond
		stop := errors.New("stop")
		require.ErrorIs(r, r.look(r.Context(), &filter{source: r.Source}, func(*sighting) error {
			_, err := other.Summary(r.Context(), Selector{})
			assert.ErrorIs(r, err, broker.ErrBusy)
			return stop
		}), stop)
	})
}

// The site's own queue has a delivery limit, so a look has to replace its letters with copies.
func TestLettersOfRabbitMQKeepTheirStory(t *testing.T) {
	on(t, []string{"quorum", "classic"}, func(r *rig) {
		ch := r.channel()
		_, err := ch.QueueDeclare(r.Name, true, false, false, false, amqp.Table{amqp.QueueTypeArg: r.kind})
		require.NoError(r, err)
		legacy := r.Source + ".legacy"
		_, err = ch.QueueDeclare(legacy, true, false, false, false, amqp.Table{
			"x-dead-letter-exchange": "", "x-dead-letter-routing-key": r.Name, amqp.QueueMessageTTLArg: int32(0),
		})
		require.NoError(r, err)
		require.NoError(r, ch.Publish("", legacy, false, false, amqp.Publishing{Body: []byte(`{"n":1}`)}))
		r.awaitReady(r.Name, 1)

		first := r.list(Selector{})[0]
		assert.Equal(r, []any{"expired", legacy, 1}, []any{first.Reason, first.Queue, first.Attempts})
		assert.Equal(r, fmt.Sprintf("RabbitMQ took it from %q: its time to live ran out", legacy), first.Description)
		assert.WithinDuration(r, time.Now(), first.FailedAt, time.Minute)
		for i := range 25 {
			again := r.list(Selector{})
			require.Len(r, again, 1)
			require.Equal(r, []string{first.Cursor, first.Description}, []string{again[0].Cursor, again[0].Description}, "look %d", i)
		}

		require.Equal(r, 1, r.replay(Selector{IDs: []string{first.ID}}, ReplayOptions{}))
		m := r.replayed()[0]
		assert.Equal(r, map[string]any{worker.HeaderReplayed: "true"}, m.Headers)
		assert.Empty(r, m.ID, "equal messages must not come to share an id")
	})
}

// channel is a client that is not ours.
func (r *rig) channel() *amqp.Channel {
	conn, err := amqp.Dial(node.URL())
	require.NoError(r, err)
	r.Cleanup(func() { conn.Close() })
	ch, err := conn.Channel()
	require.NoError(r, err)
	return ch
}

// A consumer that came and went would take such a queue with it.
func TestAutoDeleteQueueSurvivesALook(t *testing.T) {
	on(t, []string{"classic"}, func(r *rig) {
		_, err := r.channel().QueueDeclare(r.Name, true, true, false, false, nil)
		require.NoError(r, err)
		r.buryShuffled(20)
		for range 2 {
			require.Equal(r, ids(0, 20), r.listed(Selector{}))
		}
	})
}
