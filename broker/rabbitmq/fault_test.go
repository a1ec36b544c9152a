package rabbitmq

import (
	"bytes"
	"context"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/broker/brokertest"
	"github.com/wasmworker/wasmworker/internal/testkit/rabbit"
)

func (s *site) awaitHealth(b *Broker) {
	s.Helper()
	s.eventually(func(c *assert.CollectT) { assert.NoError(c, b.Health(s.ctx)) })
}

// These disturb a whole node, so they have one of their own, with no plugins.
func TestNodeFaults(t *testing.T) {
	t.Parallel()
	for version := range sharedNodes {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			// By default a step of the ladder that fails while the node starts is tried again after three minutes.
			node := rabbit.New(t, rabbit.Options{Version: version, Advanced: "{dead_letter_worker_publisher_confirm_timeout, 2000}"})
			t.Run("alarm", func(t *testing.T) { alarm(newSite(t, version, node, "/")) })
			t.Run("kill", func(t *testing.T) { kill(newSite(t, version, node, "/")) })
		})
	}
}

func alarm(s *site) {
	s.create(broker.Queue{Name: "alarm"}, numbers(0, 5)...)
	s.declare("worn", quorum, nil, "0")
	require.Equal(s, 2, s.returnsSurvived("worn", 2))
	require.NoError(s, s.node.Alarm(s.ctx, true))
	s.take(s.subscribe(s.open(Options{}), "worn", shared(1)), 1) // by a host that has not heard of the alarm
	idle := s.open(Options{})
	for _, b := range []*Broker{s.b, idle} {
		s.eventually(func(c *assert.CollectT) { assert.ErrorContains(c, b.Health(s.ctx), "low on memory") })
	}
	require.NoError(s, idle.Close())

	// More than the socket's buffers and the window hold, so the call itself has to wait.
	flood := slices.Repeat(to("absent", strings.Repeat("x", smallBody)), windowMessages)
	impatient, cancel := context.WithTimeout(s.ctx, quiet)
	defer cancel()
	waiting := s.b.Publish(s.ctx, to("alarm", "5")...)
	assert.ErrorIs(s, <-s.b.Publish(impatient, flood...), context.DeadlineExceeded)

	sub := s.subscribe(s.b, "alarm", shared(5))
	held := s.take(sub, 5)
	sub.Stop()
	sub.Release(held[4])
	s.finish(sub, held[:4]...)
	s.holds("alarm", 1)

	require.NoError(s, s.node.Alarm(s.ctx, false))
	require.NoError(s, receive(s, waiting))
	s.awaitHealth(s.b)
	assert.Equal(s, numbers(4, 6), bodies(s.drain("alarm", 2)))
}

func kill(s *site) {
	s.create(broker.Queue{Name: "q", Retries: true}, "0", "1")
	sub := s.subscribe(s.b, "q", shared(1))
	s.take(sub, 1)
	s.declare("plain", quorum, nil, numbers(0, 9)...)
	s.create(broker.Queue{Name: "single", Ordered: true}, numbers(0, 9)...)
	s.take(s.subscribe(s.b, "plain", exclusive(3)), 3)
	s.take(s.subscribe(s.b, "single", exclusive(3)), 3)
	s.publish(after(4*time.Second, "q", "2")) // through a rung that is made for it
	s.node.Kill()
	receive(s, sub.Done())
	assert.Error(s, sub.Err())
	assert.Error(s, s.b.Health(s.ctx))
	assert.Error(s, s.try(to("q", "lost")...))
	s.eventually(func(c *assert.CollectT) { assert.False(c, s.b.Connected()) })

	require.NoError(s, s.node.Restart(s.ctx))
	s.awaitHealth(s.b)
	got := s.take(s.subscribe(s.b, "q", shared(5)), 3)
	assert.ElementsMatch(s, numbers(0, 3), bodies(got))
	for _, d := range got {
		assert.Equal(s, string(d.Body) == "0", d.Redelivered, string(d.Body))
	}
	for _, q := range []string{"single", "plain"} {
		assert.Equal(s, numbers(0, 9), bodies(s.take(s.subscribe(s.b, q, exclusive(9)), 9)), q)
	}
	s.awaitNothingPending(s.b, "q")
}

// tamper forwards to target, in both directions, as many bytes of each read as pass returns.
func tamper(t *testing.T, target string, pass func([]byte) int) (address string) {
	listener := listen(t)
	forward := func(to, from net.Conn) {
		defer to.Close()
		_, _ = io.Copy(to, readFunc(func(p []byte) (int, error) {
			n, err := from.Read(p)
			return pass(p[:n]), err
		}))
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if server, err := net.Dial("tcp", target); err == nil {
				go forward(client, server)
				go forward(server, client)
			}
		}
	}()
	return listener.Addr().String()
}

func TestSilentConnection(t *testing.T) {
	s := onLatest(t)
	var muted atomic.Bool
	address := tamper(t, s.node.Addr(), func(p []byte) int {
		if muted.Load() {
			return 0
		}
		return len(p)
	})
	b := s.open(Options{URLs: []string{strings.Replace(s.url, s.node.Addr(), address, 1)}})
	s.create(broker.Queue{Name: "q", Ordered: true}, "0")
	holder := s.subscribe(b, "q", exclusive(1))
	s.take(holder, 1)
	standby := s.subscribe(s.b, "q", exclusive(1))
	require.NoError(s, b.Health(s.ctx))

	muted.Store(true)
	unconfirmed := b.Publish(s.ctx, to("q", "1")...)
	assert.ErrorContains(s, b.Health(s.ctx), "has not answered")
	assert.True(s, s.take(standby, 1)[0].Redelivered)
	assert.ErrorContains(s, holder.Err(), "silent for 9s", "it ended before the standby began")
	assert.Error(s, receive(s, unconfirmed))

	muted.Store(false)
	s.awaitHealth(b)
}

func TestAConfirmThatIsHeldBackDiesWithTheBroker(t *testing.T) {
	s := onLatest(t)
	address, cut := brokertest.Proxy(t, s.node.Addr())
	b := s.open(Options{URLs: []string{strings.Replace(s.url, s.node.Addr(), address, 1)}})
	s.create(broker.Queue{Name: "q"})
	safe := time.Now().Add(5 * time.Second) // a youth that outlasts a slow machine
	b.young.queues.Store("q", safe)
	b.young.latest.Store(&safe)
	confirm := b.Publish(s.ctx, to("q", "0")...)
	s.eventually(func(c *assert.CollectT) {
		out := b.outlet.Load()
		out.mu.Lock()
		defer out.mu.Unlock()
		assert.True(c, out.lanes[broker.Address{Queue: "q"}].sent[0].confirm.Acked())
	})
	cut()
	assert.ErrorContains(s, receive(s, confirm), "may have died")
}

func TestAPublicationThatIsNeverConfirmedIsUnhealthy(t *testing.T) {
	s := onLatest(t)
	address := tamper(t, s.node.Addr(), func(p []byte) int {
		// A read may hold other frames too.
		const sizeAndBasicAck, size = "\x00\x00\x00\x0d\x00\x3c\x00\x50", 13
		if at := bytes.Index(p, []byte(sizeAndBasicAck)) - 3; at >= 0 {
			return at + copy(p[at:], p[at+frameOverhead+size:])
		}
		return len(p)
	})
	b := s.open(Options{URLs: []string{strings.Replace(s.url, s.node.Addr(), address, 1)}})
	s.declare("q", classic, nil)
	confirm := b.Publish(s.ctx, to("q", "0")...)
	s.holds("q", 1)
	s.eventually(func(c *assert.CollectT) { assert.ErrorContains(c, b.Health(s.ctx), `queue "q" has not confirmed`) })
	assert.Empty(s, confirm)
	s.holds("q", 1)
}

func TestSlowZerosAreNotBelieved(t *testing.T) {
	s := onLatest(t)
	var slowed atomic.Pointer[[]byte]
	slowed.Store(new([]byte{0xff, 0xff, 0xff, 0xff, 0xff}))
	address := tamper(t, s.node.Addr(), func(p []byte) int {
		if bytes.Contains(p, *slowed.Load()) {
			time.Sleep(2 * slowCount)
		}
		return len(p)
	})
	b := s.open(Options{URLs: []string{strings.Replace(s.url, s.node.Addr(), address, 1)}})
	s.create(broker.Queue{Name: "q"})
	_, err := b.Queue(s.ctx, "q")
	require.NoError(s, err)

	const declareOK, qosOK = "\x00\x32\x00\x0b", "\x00\x3c\x00\x0b"
	slowed.Store(new([]byte(declareOK)))
	s.eventually(func(c *assert.CollectT) { // on a busy machine the ping can be slow too
		_, err := b.Queue(s.ctx, "q")
		assert.ErrorContains(c, err, "too busy")
		assert.ErrorContains(c, b.Browse(s.ctx, "q", broker.BrowseOptions{Owned: true}, nil), "too busy")
	})

	slowed.Store(new([]byte(qosOK[2:])))    // with which both end
	s.eventually(func(c *assert.CollectT) { // or the count slower than the ping
		_, err := b.Queue(s.ctx, "q")
		assert.NoError(c, err, "a broker that is far away")
	})
}

func TestABrokerWithNoFrameLimit(t *testing.T) {
	t.Parallel()
	s := newSite(t, rabbit.V4, rabbit.New(t, rabbit.Options{Version: rabbit.V4, Advanced: "{frame_max, 0}"}), "/")
	require.Zero(s, s.b.control.up().Config.FrameSize)
	s.declare("q", classic, nil)
	p := after(0, "q", strings.Repeat("x", 300_000))
	p.Headers = map[string]any{"a": "b"}
	s.publish(p)
	d := s.next("q")
	assert.Equal(s, []any{p.Headers, p.Body}, []any{d.Headers, d.Body})
}

// The node that dies leads the queues and has the holder's connection.
func TestLeaderLoss(t *testing.T) {
	t.Parallel()
	cluster := rabbit.NewCluster(t, 3, rabbit.Options{})
	doomed := cluster.Nodes[0]
	s := newSite(t, rabbit.V4, doomed, "/")
	s.b = s.open(Options{URLs: cluster.URLs()})
	other := s.open(Options{URLs: cluster.URLs()[1:]})
	s.create(broker.Queue{Name: "single", Ordered: true, Retries: true}, numbers(0, 20)...)
	s.declare("plain", quorum, nil, numbers(0, 20)...)
	s.create(broker.Queue{Name: "surviving", Ordered: true}, numbers(0, 20)...)
	leader, err := doomed.Leader(s.ctx, "/", "plain")
	require.NoError(s, err)
	require.Same(s, doomed, leader)

	heirs := map[string]broker.Subscription{}
	for _, q := range []string{"single", "plain"} {
		s.take(s.subscribe(s.b, q, exclusive(5)), 5)
		heirs[q] = s.subscribe(other, q, exclusive(5))
	}
	survivor := s.subscribe(other, "surviving", exclusive(5))
	held := s.take(survivor, 5)
	doomed.Kill()

	inOrder := func(sub broker.Subscription, want []string) {
		s.Helper()
		for _, body := range want {
			d := s.take(sub, 1)[0]
			require.Equal(s, body, string(d.Body))
			sub.Ack(d)
		}
	}
	for _, d := range held {
		survivor.Ack(d)
	}
	inOrder(survivor, numbers(5, 20))
	for _, heir := range heirs {
		inOrder(heir, numbers(0, 20))
	}
	s.eventually(func(c *assert.CollectT) { assert.NoError(c, s.try(after(tick, "single", "20"))) })
	inOrder(heirs["single"], []string{"20"})
}
