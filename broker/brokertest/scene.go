package brokertest

import (
	"context"
	"crypto/rand"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
)

const (
	// patience bounds a scenario. Only one that fails uses it up.
	patience = 90 * time.Second
	// quiet is how long a scenario listens for what must not come, since absence has no signal.
	quiet = 250 * time.Millisecond
	poll  = 10 * time.Millisecond
)

// scene is one scenario's test, connection and vocabulary.
type scene struct {
	*testing.T
	ctx    context.Context
	driver Driver
	b      broker.Broker
}

func newScene(t *testing.T, driver Driver) *scene {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	s := &scene{T: t, ctx: ctx, driver: driver}
	s.b = s.host()
	return s
}

// host connects once more.
func (s *scene) host() broker.Broker { return s.closing(s.driver.Open(s.T)) }

func (s *scene) closing(b broker.Broker) broker.Broker {
	s.Cleanup(func() { _ = b.Close() })
	return b
}

func unique() string { return "suite-" + rand.Text()[:12] }

// queue makes a new queue that holds the given bodies.
func (s *scene) queue(bodies ...string) string {
	s.Helper()
	return s.create(broker.Queue{}, bodies...)
}

func (s *scene) create(q broker.Queue, bodies ...string) string {
	s.Helper()
	if q.Name == "" {
		q.Name = unique()
	}
	require.NoError(s, s.b.CreateQueue(s.ctx, q))
	if len(bodies) > 0 {
		s.publish(to(q.Name, bodies...)...)
	}
	return q.Name
}

// numbers returns the decimal numbers from first up to, and without, end.
func numbers(first, end int) []string {
	var all []string
	for i := first; i < end; i++ {
		all = append(all, strconv.Itoa(i))
	}
	return all
}

func to(queue string, bodies ...string) []broker.Publication {
	all := make([]broker.Publication, len(bodies))
	for i, body := range bodies {
		all[i] = broker.Publication{To: broker.Address{Queue: queue}, Message: broker.Message{Body: []byte(body)}}
	}
	return all
}

func bodies(deliveries []*broker.Delivery) []string {
	var all []string
	for _, d := range deliveries {
		all = append(all, string(d.Body))
	}
	return all
}

// receive takes one value from c, or the zero value if it is closed.
func receive[T any](s *scene, c <-chan T, what string) T {
	s.Helper()
	select {
	case v := <-c:
		return v
	case <-s.ctx.Done():
		s.Fatalf("gave up waiting for %s", what)
		panic("unreachable")
	}
}

func (s *scene) try(publications ...broker.Publication) error {
	s.Helper()
	return receive(s, s.b.Publish(s.ctx, publications...), "a confirm")
}

func (s *scene) publish(publications ...broker.Publication) {
	s.Helper()
	require.NoError(s, s.try(publications...))
}

func (s *scene) subscribe(b broker.Broker, queue string, prefetch int) broker.Subscription {
	s.Helper()
	sub, err := b.Subscribe(s.ctx, queue, broker.SubscribeOptions{Prefetch: prefetch})
	require.NoError(s, err)
	return sub
}

func (s *scene) take(sub broker.Subscription, n int) []*broker.Delivery {
	s.Helper()
	all := make([]*broker.Delivery, n)
	for i := range all {
		all[i] = receive(s, sub.Deliveries(), "delivery "+strconv.Itoa(i+1)+" of "+strconv.Itoa(n))
		require.NotNil(s, all[i], "the subscription ended after %d of %d deliveries: %v", i, n, sub.Err())
	}
	return all
}

func ack(sub broker.Subscription, deliveries ...*broker.Delivery) {
	for _, d := range deliveries {
		sub.Ack(d)
	}
}

// silent checks that a subscription lives and delivers nothing.
func (s *scene) silent(sub broker.Subscription) {
	s.Helper()
	select {
	case d, open := <-sub.Deliveries():
		require.True(s, open, "the subscription ended: %v", sub.Err())
		s.Fatalf("unexpected delivery %.40q", d.Body)
	case <-time.After(quiet):
	}
}

func (s *scene) close(sub broker.Subscription) {
	s.Helper()
	require.NoError(s, sub.Close(s.ctx))
}

// drain consumes n messages, and checks that they were all that the queue had.
func (s *scene) drain(queue string, n int) []*broker.Delivery {
	s.Helper()
	sub := s.subscribe(s.b, queue, n+1)
	all := s.take(sub, n)
	ack(sub, all...)
	s.close(sub)
	s.holds(queue, 0, 0)
	return all
}

// eventually repeats check until it finds no fault.
func (s *scene) eventually(check func(c *assert.CollectT)) {
	s.Helper()
	deadline, _ := s.ctx.Deadline()
	require.EventuallyWithT(s, check, time.Until(deadline)-time.Second, poll)
}

// holds waits for the counts of a queue, which a broker may report late.
func (s *scene) holds(queue string, ready, unacknowledged int) {
	s.Helper()
	s.eventually(func(c *assert.CollectT) {
		info, err := s.b.Queue(s.ctx, queue)
		require.NoError(c, err)
		assert.Equal(c, ready, info.Ready, "ready")
		assert.Contains(c, []int{unacknowledged, broker.Unknown}, info.Unacknowledged, "unacknowledged")
	})
}

// peek browses a queue and removes nothing.
func (s *scene) peek(queue string, options broker.BrowseOptions) []*broker.Delivery {
	s.Helper()
	var all []*broker.Delivery
	require.NoError(s, s.b.Browse(s.ctx, queue, options, func(d *broker.Delivery) (broker.Removal, error) {
		all = append(all, d)
		return nil, nil
	}))
	return all
}

func keep(*broker.Delivery) (broker.Removal, error) { return nil, nil }

// rest takes deliveries until their channel closes.
func (s *scene) rest(sub broker.Subscription) (all []*broker.Delivery) {
	s.Helper()
	for {
		d := receive(s, sub.Deliveries(), "the end of the deliveries")
		if d == nil {
			return all
		}
		all = append(all, d)
	}
}

// settle takes deliveries until none has come for a while.
func (s *scene) settle(sub broker.Subscription) (all []*broker.Delivery) {
	s.Helper()
	for {
		select {
		case d := <-sub.Deliveries():
			require.NotNil(s, d, "the subscription ended: %v", sub.Err())
			all = append(all, d)
		case <-time.After(4 * quiet):
			return all
		}
	}
}
