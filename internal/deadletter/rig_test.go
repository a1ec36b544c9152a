package deadletter

import (
	"context"
	"flag"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/broker/nats"
	"github.com/wasmworker/wasmworker/broker/rabbitmq"
	"github.com/wasmworker/wasmworker/internal/testkit"
	"github.com/wasmworker/wasmworker/internal/testkit/rabbit"
	"github.com/wasmworker/wasmworker/worker"
)

var (
	node *rabbit.Node
	// The node checks its consumer timeouts five times a second.
	startNode = sync.OnceValue(func() (err error) {
		node, err = rabbit.Start(context.Background(), rabbit.Options{Advanced: "{channel_tick_interval, 200}"})
		return err
	})
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // the tests mostly wait
	code := m.Run()
	if node != nil {
		node.Close()
	}
	os.Exit(code)
}

// A rig is a worker's two queues, on a real broker.
type rig struct {
	*testing.T
	Queue
	broker broker.Broker
	kind   string
	dir    string
}

func onEachBroker(t *testing.T, test func(*rig)) {
	on(t, []string{"embedded", "quorum", "classic"}, func(r *rig) {
		r.create(r.Name)
		test(r)
	})
}

// on leaves the dead-letter queue for the test to make.
func on(t *testing.T, kinds []string, test func(*rig)) {
	t.Parallel()
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			r := &rig{T: t, kind: kind, dir: t.TempDir()}
			r.broker = r.connect()
			source := "work-" + worker.NewID()
			r.Queue = Queue{Broker: r.broker, Name: source + ".dlq", Source: source, Owned: true, TempDir: t.TempDir()}
			r.create(source)
			test(r)
		})
	}
}

func (r *rig) connect() (b broker.Broker) {
	var err error
	if r.kind == "embedded" {
		b, err = nats.OpenEmbedded(r.Context(), r.dir, nil)
	} else {
		rabbit.Require(r.T, startNode())
		b, err = rabbitmq.Open(r.Context(), rabbitmq.Options{URLs: []string{node.URL()}})
	}
	require.NoError(r, err)
	r.Cleanup(func() { b.Close() })
	return b
}

func (r *rig) create(name string) {
	queue := broker.Queue{Name: name}
	if r.kind != "embedded" {
		queue.Type = r.kind
	}
	require.NoError(r, r.broker.CreateQueue(r.Context(), queue))
}

var epoch = time.Date(2027, 1, 1, 3, 0, 0, 0, time.UTC)

func at(second int) time.Time { return epoch.Add(time.Duration(second) * time.Second) }

func id(n int) string { return fmt.Sprintf("m-%05d", n) }

func ids(from, to int) (list []string) {
	for n := from; n < to; n++ {
		list = append(list, id(n))
	}
	return list
}

// dead returns the letter that failed n seconds after the epoch. headers are names and values.
func (r *rig) dead(n int, headers ...string) broker.Message {
	m := broker.Message{ID: id(n), Body: fmt.Appendf(nil, `{"n":%d}`, n), Headers: map[string]any{
		worker.HeaderReason: "Rejected", worker.HeaderDescription: fmt.Sprintf("no invoice %d", n), worker.HeaderQueue: r.Source,
		worker.HeaderAttempts: "6", worker.HeaderModule: "sha256:aa11", worker.HeaderFailedAt: at(n).Format(time.RFC3339Nano),
	}}
	for ; len(headers) > 0; headers = headers[2:] {
		m.Headers[headers[0]] = headers[1]
	}
	return m
}

func (r *rig) bury(messages ...broker.Message) {
	r.Helper()
	publications := make([]broker.Publication, len(messages))
	for i, m := range messages {
		publications[i] = broker.Publication{To: broker.Address{Queue: r.Name}, Message: m}
	}
	require.NoError(r, <-r.broker.Publish(r.Context(), publications...))
}

// buryShuffled puts in letters 0 to n-1, out of order.
func (r *rig) buryShuffled(n int) {
	const prime = 7919
	messages := make([]broker.Message, n)
	for i := range messages {
		messages[i] = r.dead((i + 1) * prime % n)
	}
	r.bury(messages...)
}

func (r *rig) list(s Selector) (letters []*Letter) {
	r.Helper()
	require.NoError(r, r.List(r.Context(), s, func(l *Letter) error {
		letters = append(letters, l)
		return nil
	}))
	return letters
}

func (r *rig) listed(s Selector) (list []string) {
	r.Helper()
	for _, l := range r.list(s) {
		list = append(list, l.ID)
	}
	return list
}

// replayed takes all that is in the worker's queue.
func (r *rig) replayed() (messages []broker.Message) {
	r.Helper()
	require.NoError(r, r.broker.Browse(r.Context(), r.Source, broker.BrowseOptions{Owned: true}, func(d *broker.Delivery) (broker.Removal, error) {
		messages = append(messages, d.Message)
		return broker.Remove(), nil
	}))
	return messages
}

func idsOf(messages []broker.Message) (list []string) {
	for _, m := range messages {
		list = append(list, m.ID)
	}
	return list
}

func (r *rig) replay(s Selector, options ReplayOptions) int {
	r.Helper()
	n, err := r.Replay(r.Context(), s, options)
	require.NoError(r, err)
	return n
}

func (r *rig) awaitReady(queue string, n int) {
	r.Helper()
	testkit.Eventually(r, fmt.Sprintf("%d messages in %s", n, queue), func() bool {
		info, err := r.broker.Queue(r.Context(), queue)
		return err == nil && info.Ready == n
	})
}
