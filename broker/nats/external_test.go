package nats_test

import (
	"bytes"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/broker/brokertest"
	"github.com/wasmworker/wasmworker/broker/nats"
	"github.com/wasmworker/wasmworker/internal/testkit/natsd"
)

const lease = 6 * time.Second

func hurried(t *testing.T, urls ...string) *nats.Broker {
	b := openURL(t, urls...)
	b.Hurry(lease)
	return b
}

// freezable forwards one connection, and returns a function after which it drops all and stays open.
func freezable(t *testing.T, target string) (address string, freeze func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server, err := net.Dial("tcp", target)
	require.NoError(t, err)
	t.Cleanup(func() { _ = errors.Join(listener.Close(), server.Close()) })
	var frozen atomic.Bool
	forward := func(to, from net.Conn) {
		for buffer := make([]byte, 4096); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			if !frozen.Load() {
				_, _ = to.Write(buffer[:n])
			}
		}
	}
	go func() {
		if client, err := listener.Accept(); err == nil {
			defer client.Close()
			go forward(server, client)
			forward(client, server)
		}
	}()
	return listener.Addr().String(), func() { frozen.Store(true) }
}

func TestHeldDeliveriesOutliveTheLease(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]broker.SubscribeOptions{"shared": shared, "exclusive": exclusive} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := natsd.New(t).URL()
			b := hurried(t, url)
			fill(t, b, 0, 10)
			sub := subscribe(t, b, options)
			held := take(t, sub, 10)
			other := subscribe(t, hurried(t, url), options)
			select {
			case d := <-other.Deliveries():
				t.Fatalf("the other host got %v, %v", d, other.Err())
			case <-time.After(lease * 3 / 2):
			}
			for _, d := range held {
				sub.Ack(d)
			}
			require.NoError(t, sub.Close(t.Context()))
			fill(t, b, 10, 11)
			expect(t, other, 10, 0, 11)
		})
	}
}

func TestASilentHostLosesWhatItHeld(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]broker.SubscribeOptions{"shared": shared, "exclusive": exclusive} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := natsd.New(t)
			address, freeze := freezable(t, server.Address)
			silent := hurried(t, "nats://"+address)
			fill(t, silent, 0, 10)
			first := subscribe(t, silent, options)
			take(t, first, 10)
			second := subscribe(t, hurried(t, server.URL()), options)
			freeze()

			var got []int
			for _, d := range take(t, second, 10) {
				require.Error(t, first.Err(), "the first has given up by now")
				assert.True(t, d.Redelivered)
				got = append(got, number(t, d))
			}
			assert.True(t, !options.Exclusive || slices.IsSorted(got))
			assert.ElementsMatch(t, []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}, got)
		})
	}
}

func TestSharedAndExclusiveWaitForEachOther(t *testing.T) {
	t.Parallel()
	b := openURL(t, natsd.New(t).URL())
	fill(t, b, 0, 10)
	sub := subscribe(t, b, shared)
	for _, options := range []broker.SubscribeOptions{exclusive, shared} {
		take(t, sub, 10)
		next := subscribe(t, b, options)
		counts(t, b, 0, 10)
		require.NoError(t, sub.Close(t.Context()))
		sub = next
	}
	expect(t, sub, 0, 10, 10)
}

func TestOrderSurvivesTheServersDeath(t *testing.T) {
	t.Parallel()
	server := natsd.New(t)
	hosts := []broker.Broker{openURL(t, server.URL()), openURL(t, server.URL())}
	fill(t, hosts[0], 0, 30)
	sub, standby := subscribe(t, hosts[0], exclusive), subscribe(t, hosts[1], exclusive)
	expect(t, sub, 0, 0, 5)
	take(t, sub, 10)
	counts(t, hosts[0], 15, 10)
	publishLater(t, hosts[0], 30, 300*time.Millisecond)

	server.Kill()
	ended(t, sub)
	ended(t, standby)
	assert.False(t, hosts[0].Connected())
	assert.Error(t, hosts[0].Health(t.Context()))
	assert.Error(t, <-hosts[0].Publish(t.Context(), numbered(-1, 0)...))
	require.NoError(t, server.Start(t.Context()))

	sub, standby = subscribe(t, hosts[1], exclusive), subscribe(t, hosts[0], exclusive)
	for want := 5; want <= 30; want++ {
		d := take(t, sub, 1)[0]
		require.Equal(t, want, number(t, d))
		sub.Ack(d)
	}
	assert.Empty(t, standby.Deliveries())
}

func TestAClusterSurvivesTheLeadersDeath(t *testing.T) {
	t.Parallel()
	servers := natsd.NewCluster(t)
	urls := []string{servers[0].URL(), servers[1].URL(), servers[2].URL()}
	b := hurried(t, urls...)
	fill(t, b, 0, 30)
	require.NoError(t, b.Health(t.Context()))
	js := plainClient(t, urls[0])
	assert.Equal(t, 3, streamInfo(t, js, "wasmworker_topology").Config.Replicas)
	info := streamInfo(t, js, qStream)
	require.Equal(t, 3, info.Config.Replicas)

	sub := subscribe(t, b, exclusive)
	expect(t, sub, 0, 0, 5)
	take(t, sub, 10)
	counts(t, b, 15, 10)
	publishLater(t, b, 30, time.Second)
	servers[info.Cluster.Leader[1]-'0'].Kill()
	require.NoError(t, b.Close())

	// As a worker does, subscribe again whenever that fails. Each turn starts at the oldest message.
	eventually(t, func() (err error) {
		b, err = nats.Open(t.Context(), nats.Options{URLs: urls})
		return err
	})
	defer b.Close()
	b.Hurry(lease)
	want := 5
	eventually(t, func() error {
		sub, err := b.Subscribe(t.Context(), q, exclusive)
		if err != nil {
			return err
		}
		defer sub.Close(t.Context())
		for d := range sub.Deliveries() {
			n := number(t, d)
			assert.LessOrEqual(t, n, want)
			assert.True(t, d.Redelivered || n >= 15, "%d was held", n)
			sub.Ack(d)
			if want = n + 1; n == 30 {
				return nil
			}
		}
		return sub.Err()
	})
	assert.Equal(t, 31, want)
}

func TestAQueueIsMadeOnceAClusterHasFormed(t *testing.T) {
	t.Parallel()
	servers := natsd.NewCluster(t)
	require.NoError(t, openURL(t, servers[0].URL()).CreateQueue(t.Context(), broker.Queue{Name: "earlier"}))
	for _, server := range servers { // one that has recorded nothing could not vote after a restart
		eventually(t, func() error {
			_, err := os.Stat(filepath.Join(server.Dir, "jetstream", "$G", "streams"))
			return err
		})
	}
	for _, server := range servers {
		server.Kill()
	}
	first, options := servers[0], nats.Options{URLs: []string{servers[0].URL()}}
	require.NoError(t, first.Start(t.Context()))
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		_, err := nats.Open(t.Context(), options)
		assert.ErrorContains(c, err, "start its other servers")
	}, patience, poll)

	// These two elect a leader, which places nothing on a server that it has not heard from.
	require.NoError(t, servers[1].Start(t.Context()))
	var b *nats.Broker
	eventually(t, func() (err error) {
		b, err = nats.Open(t.Context(), options)
		return err
	})
	defer b.Close()
	conn := plainClient(t, first.URL()).Conn()
	tries, err := conn.SubscribeSync("$JS.API.STREAM.CREATE.>")
	require.NoError(t, err)
	require.NoError(t, conn.Flush())

	made := make(chan error, 1)
	go func() { made <- b.CreateQueue(t.Context(), broker.Queue{Name: q}) }()
	for range 2 {
		_, err = tries.NextMsg(patience)
		require.NoError(t, err)
	}
	require.NoError(t, servers[2].Start(t.Context()))
	require.NoError(t, <-made)
}

func TestAFullServerRefusesAndRecovers(t *testing.T) {
	t.Parallel()
	b := hurried(t, natsd.New(t, "jetstream {max_file_store: 1MB}").URL())
	fill(t, b, 0, 0)
	require.NoError(t, b.Health(t.Context()))
	require.NoError(t, b.CreateQueue(t.Context(), broker.Queue{Name: "hog"}))
	const delay = 3 * time.Second // time enough to fill the store
	publishLater(t, b, 0, delay)
	due := time.Now().Add(delay)
	var err error
	for err == nil {
		err = <-b.Publish(t.Context(), broker.Publication{To: broker.Address{Queue: "hog"}, Message: broker.Message{Body: make([]byte, 200_000)}})
	}
	require.ErrorIs(t, err, broker.ErrRefused)
	assert.ErrorIs(t, b.Health(t.Context()), broker.ErrRefused)

	sub := subscribe(t, b, shared)
	select {
	case d := <-sub.Deliveries():
		t.Fatalf("the schedule fired into a full store: %v, %v", d, sub.Err())
	case <-time.After(time.Until(due) + time.Second):
	}
	_, err = b.Purge(t.Context(), "hog")
	require.NoError(t, err)
	eventually(t, func() error { return b.Health(t.Context()) })
	expect(t, sub, 0, 0, 1)
}

func TestAPlainClientPublishes(t *testing.T) {
	t.Parallel()
	url := natsd.New(t).URL()
	b := openURL(t, url)
	require.NoError(t, b.CreateQueue(t.Context(), broker.Queue{Name: "Orders.eu west"}))
	js := plainClient(t, url)
	ack, err := js.PublishMsg(t.Context(), &natsgo.Msg{
		Subject: "wasmworker.queue.Orders%2Eeu%20west.in", Data: []byte("body"),
		Header: natsgo.Header{
			"Nats-Msg-Id": {"7"}, "Wasmworker.Correlation-Id": {"c"}, "share": {"100%41"}, "two": {"a", "b"},
			"Wasmworker.Body": {"not a stub"},
		},
	})
	require.NoError(t, err)
	assert.Equal(t, "wasmworker_Orders_eu_west_0597ab6623f5cd94a442558e", ack.Stream)

	sub, err := b.Subscribe(t.Context(), "Orders.eu west", shared)
	require.NoError(t, err)
	assert.Equal(t, broker.Message{
		ID: "7", CorrelationID: "c", RoutingKey: "Orders.eu west", Body: []byte("body"),
		Headers: map[string]any{"share": "100%41", "two": "a, b"},
	}, take(t, sub, 1)[0].Message)
}

func TestARemadeQueueReusesNoSequence(t *testing.T) {
	t.Parallel()
	b := openURL(t, natsd.New(t).URL())
	fill(t, b, 0, 1)
	require.NoError(t, b.Browse(t.Context(), q, broker.BrowseOptions{}, func(*broker.Delivery) (broker.Removal, error) {
		require.NoError(t, b.DeleteQueue(t.Context(), q))
		fill(t, b, 1, 2)
		return broker.Remove(), nil
	}))
	assert.Equal(t, []int{1}, contents(t, b))
}

func TestTwoReplaysDoNotRunAtOnce(t *testing.T) {
	t.Parallel()
	b, owned := openURL(t, natsd.New(t).URL()), broker.BrowseOptions{Owned: true}
	fill(t, b, 0, 1)
	assert.ErrorIs(t, b.Browse(t.Context(), q, owned, func(*broker.Delivery) (broker.Removal, error) {
		return nil, b.Browse(t.Context(), q, owned, func(*broker.Delivery) (broker.Removal, error) { return nil, nil })
	}), broker.ErrBusy)
}

func TestADeadSubscribersCountsAreReady(t *testing.T) {
	t.Parallel()
	server := natsd.New(t)
	address, cut := brokertest.Proxy(t, server.Address)
	b := openURL(t, server.URL())
	fill(t, b, 0, 3)
	take(t, subscribe(t, openURL(t, "nats://"+address), shared), 3)
	cut()
	counts(t, b, 3, 0)
	assert.Equal(t, []int{0, 1, 2}, contents(t, b))
}

func TestAReplayKeepsOthersOutOnItsNextConnection(t *testing.T) {
	t.Parallel()
	server, owned := natsd.New(t), broker.BrowseOptions{Owned: true}
	address, cut := brokertest.Proxy(t, server.Address)
	b, other := openURL(t, "nats://"+address), openURL(t, server.URL())
	fill(t, other, 0, 1001)
	assert.ErrorIs(t, b.Browse(t.Context(), q, owned, func(d *broker.Delivery) (broker.Removal, error) {
		switch number(t, d) {
		case 0:
			cut()
			require.Eventually(t, func() bool { return !b.Connected() }, patience, poll)
		case 1000: // of the second page
			return nil, other.Browse(t.Context(), q, owned, func(*broker.Delivery) (broker.Removal, error) { return nil, nil })
		}
		return nil, nil
	}), broker.ErrBusy)
}

func TestAMessageFromBeforeMaxPayloadWasLoweredIsDelivered(t *testing.T) {
	t.Parallel()
	server := natsd.New(t, "max_payload: 8000000")
	b, large := openURL(t, server.URL()), numbered(0, 1)
	fill(t, b, 0, 0)
	large[0].Body = make([]byte, 6<<20)
	require.NoError(t, <-b.Publish(t.Context(), large...))
	fill(t, b, 1, 2)

	file := filepath.Join(server.Dir, "nats.conf")
	config, err := os.ReadFile(file)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(file, bytes.Replace(config, []byte("8000000"), []byte("1000000"), 1), 0o600))
	require.NoError(t, server.Restart(t.Context()))
	sub := subscribe(t, openURL(t, server.URL()), shared)
	assert.Len(t, take(t, sub, 1)[0].Body, 6<<20)
	expect(t, sub, 1, 1, 2)
}

// A cluster confirms an acknowledgement before the stream's leader has heard of it.
func TestADrainOnAClusterRepeatsNothing(t *testing.T) {
	t.Parallel()
	b := openURL(t, natsd.NewCluster(t)[0].URL())
	const messages = 2000
	for round := range 8 { // each consumer has a leader of its own
		fill(t, b, 0, messages)
		sub := subscribe(t, b, broker.SubscribeOptions{Prefetch: messages})
		for _, d := range take(t, sub, messages) {
			sub.Ack(d)
		}
		require.NoError(t, sub.Close(t.Context()))
		info, err := b.Queue(t.Context(), q)
		require.NoError(t, err)
		require.Zero(t, info.Ready, "round %d", round)
	}
}
