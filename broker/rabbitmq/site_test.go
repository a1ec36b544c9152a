package rabbitmq

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/testkit"
	"github.com/wasmworker/wasmworker/internal/testkit/rabbit"
)

const (
	patience = 90 * time.Second
	// quiet is how long a test listens for what must not come.
	quiet = 300 * time.Millisecond
)

// site is one test's virtual host, with a driver and a bare client in it.
type site struct {
	*testing.T
	ctx     context.Context
	version rabbit.Version
	node    *rabbit.Node
	vhost   string
	url     string
	b       *Broker
	client  *amqp.Connection
}

func onEachVersion(t *testing.T, test func(*site)) {
	t.Parallel()
	for version, shared := range sharedNodes {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			test(newSite(t, version, shared.get(t, version), rand.Text()))
		})
	}
}

func onLatest(t *testing.T) *site {
	t.Parallel()
	return newSite(t, rabbit.V4, sharedNodes[rabbit.V4].get(t, rabbit.V4), rand.Text())
}

func newSite(t *testing.T, version rabbit.Version, node *rabbit.Node, vhost string) *site {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	s := &site{T: t, ctx: ctx, version: version, node: node, vhost: vhost, url: node.VHostURL(vhost)}
	if vhost != "/" {
		_, err := node.AddVHost(ctx, vhost)
		require.NoError(t, err)
	}
	s.b = s.open(Options{})
	return s
}

func (s *site) open(options Options) *Broker {
	s.Helper()
	if options.URLs == nil {
		options.URLs = []string{s.url}
	}
	b, err := Open(s.ctx, options)
	require.NoError(s, err)
	s.Cleanup(func() { b.Close() })
	return b
}

// raw returns a new channel of a bare client.
func (s *site) raw() *amqp.Channel {
	s.Helper()
	if s.client == nil || s.client.IsClosed() {
		client, err := amqp.Dial(s.url)
		require.NoError(s, err)
		s.Cleanup(func() { _ = client.CloseDeadline(time.Now().Add(time.Second)) })
		s.client = client
	}
	ch, err := s.client.Channel()
	require.NoError(s, err)
	return ch
}

// declare makes a queue as its user would, and fills it.
func (s *site) declare(name, kind string, args amqp.Table, bodies ...string) {
	s.Helper()
	all := amqp.Table{amqp.QueueTypeArg: kind}
	for name, value := range args {
		all[name] = value
	}
	_, err := s.raw().QueueDeclare(name, true, false, false, false, all)
	require.NoError(s, err)
	s.publish(to(name, bodies...)...)
}

func (s *site) create(q broker.Queue, bodies ...string) {
	s.Helper()
	require.NoError(s, s.b.CreateQueue(s.ctx, q))
	s.publish(to(q.Name, bodies...)...)
}

func (s *site) policy(pattern string, definition object) {
	s.Helper()
	require.NoError(s, s.node.API(s.ctx, http.MethodPut, "policies/"+s.vhost+"/test",
		object{"pattern": pattern, "definition": definition, "apply-to": "queues"}, nil))
}

func numbers(first, end int) (all []string) {
	for i := first; i < end; i++ {
		all = append(all, strconv.Itoa(i))
	}
	return all
}

func to(queue string, bodies ...string) (all []broker.Publication) {
	for _, body := range bodies {
		all = append(all, after(0, queue, body))
	}
	return all
}

func after(delay time.Duration, queue, body string) broker.Publication {
	return broker.Publication{To: broker.Address{Queue: queue}, Delay: delay, Message: broker.Message{Body: []byte(body)}}
}

func bodies(deliveries []*broker.Delivery) (all []string) {
	for _, d := range deliveries {
		all = append(all, string(d.Body))
	}
	return all
}

func receive[T any](s *site, c <-chan T) T {
	s.Helper()
	select {
	case v := <-c:
		return v
	case <-s.ctx.Done():
		s.Fatal("gave up waiting")
		panic("unreachable")
	}
}

func (s *site) try(publications ...broker.Publication) error {
	return <-s.b.Publish(s.ctx, publications...)
}

func (s *site) publish(publications ...broker.Publication) {
	s.Helper()
	require.NoError(s, s.try(publications...))
}

func shared(prefetch int) broker.SubscribeOptions { return broker.SubscribeOptions{Prefetch: prefetch} }

func exclusive(prefetch int) broker.SubscribeOptions {
	return broker.SubscribeOptions{Prefetch: prefetch, Exclusive: true}
}

func (s *site) subscribe(b *Broker, queue string, options broker.SubscribeOptions) broker.Subscription {
	s.Helper()
	sub, err := b.Subscribe(s.ctx, queue, options)
	require.NoError(s, err)
	return sub
}

func (s *site) take(sub broker.Subscription, n int) []*broker.Delivery {
	s.Helper()
	all := make([]*broker.Delivery, n)
	for i := range all {
		all[i] = receive(s, sub.Deliveries())
		require.NotNil(s, all[i], "the subscription ended after %d of %d deliveries: %v", i, n, sub.Err())
	}
	return all
}

// silent checks that a subscription lives and delivers nothing for a while.
func (s *site) silent(sub broker.Subscription, while time.Duration) {
	s.Helper()
	select {
	case d, open := <-sub.Deliveries():
		require.True(s, open, "the subscription ended: %v", sub.Err())
		s.Fatalf("unexpected delivery %.40q", d.Body)
	case <-time.After(while):
	}
}

func (s *site) finish(sub broker.Subscription, acks ...*broker.Delivery) {
	s.Helper()
	for _, d := range acks {
		sub.Ack(d)
	}
	require.NoError(s, sub.Close(s.ctx))
}

// drain consumes n messages, and checks that they were all that the queue had.
func (s *site) drain(queue string, n int) []*broker.Delivery {
	s.Helper()
	sub := s.subscribe(s.b, queue, shared(n+1))
	all := s.take(sub, n)
	s.finish(sub, all...)
	s.holds(queue, 0)
	return all
}

func (s *site) eventually(check func(c *assert.CollectT)) {
	s.Helper()
	deadline, _ := s.ctx.Deadline()
	require.EventuallyWithT(s, check, time.Until(deadline)-time.Second, 10*time.Millisecond)
}

// holds waits until a queue has no consumer, and that many messages.
func (s *site) holds(queue string, ready int) {
	s.Helper()
	s.eventually(func(c *assert.CollectT) {
		q, err := s.b.count(s.ctx, queue)
		require.NoError(c, err)
		assert.Equal(c, amqp.Queue{Name: queue, Messages: ready}, q)
	})
}

func (s *site) peek(b *Broker, queue string, options broker.BrowseOptions) (all []*broker.Delivery) {
	s.Helper()
	var err error
	// A quorum queue counts the consumer of the look before for a moment longer.
	testkit.Eventually(s, "a turn to look", func() bool {
		err = b.Browse(s.ctx, queue, options, func(d *broker.Delivery) (broker.Removal, error) {
			all = append(all, d)
			return nil, nil
		})
		return !errors.Is(err, broker.ErrBusy)
	})
	require.NoError(s, err)
	return all
}
