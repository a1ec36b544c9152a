package nats_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
)

// The tests here have a broker each, with one queue.
const (
	q        = "q"
	qStream  = "wasmworker_q_8e35c2cd3bf6641bdb0e2050"
	patience = time.Minute
	poll     = 10 * time.Millisecond
)

var (
	shared    = broker.SubscribeOptions{Prefetch: 10}
	exclusive = broker.SubscribeOptions{Prefetch: 10, Exclusive: true}
)

func numbered(first, end int) (all []broker.Publication) {
	for i := first; i < end; i++ {
		all = append(all, broker.Publication{To: broker.Address{Queue: q}, Message: broker.Message{Body: []byte(strconv.Itoa(i))}})
	}
	return all
}

// fill makes the queue, and publishes the numbers from first up to end.
func fill(t testing.TB, b broker.Broker, first, end int) {
	t.Helper()
	require.NoError(t, b.CreateQueue(t.Context(), broker.Queue{Name: q}))
	require.NoError(t, <-b.Publish(t.Context(), numbered(first, end)...))
}

func publishLater(t testing.TB, b broker.Broker, n int, delay time.Duration) {
	t.Helper()
	p := numbered(n, n+1)[0]
	p.Delay = delay
	require.NoError(t, <-b.Publish(t.Context(), p))
}

func number(t testing.TB, d *broker.Delivery) int {
	t.Helper()
	n, err := strconv.Atoi(string(d.Body))
	require.NoError(t, err)
	return n
}

func subscribe(t testing.TB, b broker.Broker, options broker.SubscribeOptions) broker.Subscription {
	t.Helper()
	sub, err := b.Subscribe(t.Context(), q, options)
	require.NoError(t, err)
	return sub
}

func take(t testing.TB, sub broker.Subscription, n int) (all []*broker.Delivery) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for range n {
		select {
		case d := <-sub.Deliveries():
			require.NotNil(t, d, "ended after %d deliveries: %v", len(all), sub.Err())
			all = append(all, d)
		case <-ctx.Done():
			t.Fatalf("%d of %d deliveries came", len(all), n)
		}
	}
	return all
}

// expect acknowledges the numbers from first up to end in order. Those below held must be marked.
func expect(t testing.TB, sub broker.Subscription, first, held, end int) {
	t.Helper()
	for i := first; i < end; i++ {
		d := take(t, sub, 1)[0]
		require.Equal(t, i, number(t, d))
		require.Equal(t, i < held, d.Redelivered, "Redelivered of %d", i)
		sub.Ack(d)
	}
}

func ended(t testing.TB, sub broker.Subscription) {
	t.Helper()
	select {
	case <-sub.Done():
		require.Error(t, sub.Err())
	case <-time.After(patience):
		t.Fatal("the subscription goes on")
	}
}

func eventually(t testing.TB, try func() error) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) { assert.NoError(c, try()) }, patience, poll)
}

func counts(t testing.TB, b broker.Broker, ready, unacknowledged int) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		info, err := b.Queue(t.Context(), q)
		require.NoError(c, err)
		assert.Equal(c, [2]int{ready, unacknowledged}, [2]int{info.Ready, info.Unacknowledged})
	}, patience, poll)
}

func contents(t testing.TB, b broker.Broker) (all []int) {
	t.Helper()
	require.NoError(t, b.Browse(t.Context(), q, broker.BrowseOptions{}, func(d *broker.Delivery) (broker.Removal, error) {
		all = append(all, number(t, d))
		return nil, nil
	}))
	return all
}

func plainClient(t testing.TB, url string, options ...natsgo.Option) jetstream.JetStream {
	t.Helper()
	conn, err := natsgo.Connect(url, options...)
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	return js
}

func streamInfo(t testing.TB, js jetstream.JetStream, name string) *jetstream.StreamInfo {
	t.Helper()
	stream, err := js.Stream(t.Context(), name)
	require.NoError(t, err)
	return stream.CachedInfo()
}
