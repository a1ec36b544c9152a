package nats_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/testkit/natsd"
)

// A purge removes many messages at a stroke, and must never take one that was not meant.
func TestExactlyWhatIsAcknowledgedGoes(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			random, dir := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
			hosts := []broker.Broker{openEmbedded(t, dir), openEmbedded(t, dir)}
			var want []int
			for len(want) < 1200 {
				n := 1 + random.IntN(300)
				fill(t, hosts[random.IntN(2)], len(want), len(want)+n)
				for range n {
					want = append(want, len(want))
				}
			}
			publishLater(t, hosts[0], -1, time.Hour)
			goes := func(d *broker.Delivery) bool {
				if random.IntN(60) == 0 {
					return false
				}
				n := number(t, d)
				want = slices.DeleteFunc(want, func(m int) bool { return m == n })
				return true
			}

			for round := range 4 {
				// In odd rounds the queue's start is in other hands.
				var subs []broker.Subscription
				if round%2 == 1 {
					subs = append(subs, subscribe(t, hosts[1], shared))
					take(t, subs[0], 10)
				}
				sub := subscribe(t, hosts[0], broker.SubscribeOptions{Prefetch: 200, Exclusive: round == 2})
				held := take(t, sub, 200)
				sub.Stop()
				tail := held[random.IntN(len(held)):]
				random.Shuffle(len(tail), func(i, j int) { tail[i], tail[j] = tail[j], tail[i] })
				for _, d := range held {
					if goes(d) {
						sub.Ack(d)
					}
				}
				require.NoError(t, hosts[1].Browse(t.Context(), q, broker.BrowseOptions{Limit: 50}, func(d *broker.Delivery) (broker.Removal, error) {
					if goes(d) {
						return broker.Remove(), nil
					}
					return nil, nil
				}))
				for _, s := range append(subs, sub) {
					require.NoError(t, s.Close(t.Context()))
				}
				require.Equal(t, want, contents(t, hosts[0]), "round %d", round)
			}
			pending, err := hosts[0].(broker.Delayer).Pending(t.Context(), q)
			require.NoError(t, err)
			assert.True(t, pending, "the schedule is still there")
		})
	}
}

func TestTheEmbeddedServerIsAskedForFewSyncs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	b := openEmbedded(t, dir)
	a := readAddress(t, dir)
	conn := plainClient(t, a.URL, natsgo.Token(a.Token)).Conn()
	var confirms, removals atomic.Int64
	sub, err := conn.Subscribe(">", func(m *natsgo.Msg) {
		switch {
		case strings.HasPrefix(m.Subject, "wasmworker.queue.") && m.Reply != "":
			confirms.Add(1)
		case strings.Contains(m.Subject, "STREAM.PURGE"), strings.Contains(m.Subject, "STREAM.MSG.DELETE"):
			removals.Add(1)
		}
	})
	require.NoError(t, err)
	require.NoError(t, conn.Flush())

	const n = 3000
	fill(t, b, 0, n)
	require.NoError(t, b.Browse(t.Context(), q, broker.BrowseOptions{}, func(*broker.Delivery) (broker.Removal, error) {
		return broker.Remove(), nil
	}))
	require.NoError(t, conn.Flush())
	require.Eventually(t, func() bool { waiting, _, _ := sub.Pending(); return waiting == 0 }, patience, poll)
	assert.EqualValues(t, 3, confirms.Load())
	assert.Positive(t, removals.Load())
	assert.Less(t, removals.Load(), int64(n/10))
}

func TestADeepPrefetchIsReachedWhileNothingIsAcknowledged(t *testing.T) {
	t.Parallel()
	b := openEmbedded(t, t.TempDir())
	fill(t, b, 0, 5000)
	sub := subscribe(t, b, broker.SubscribeOptions{Prefetch: broker.MaxPrefetch, Exclusive: true})
	sub.Ack(take(t, sub, 2500)[0])
	assert.Equal(t, 4999, number(t, take(t, sub, 2500)[2499]))
}

func TestReleasedMessagesAreNotMarked(t *testing.T) {
	t.Parallel()
	b := openURL(t, natsd.New(t).URL())
	fill(t, b, 0, 10)
	for _, options := range []broker.SubscribeOptions{shared, {Prefetch: 20}, exclusive} {
		sub := subscribe(t, b, options)
		held := take(t, sub, 10)
		sub.Stop()
		for _, d := range held[1:] {
			require.False(t, d.Redelivered)
			sub.Release(d)
		}
		if held[0].Redelivered {
			sub.Release(held[0]) // it stays marked
		}
		require.NoError(t, sub.Close(t.Context()))
	}
	expect(t, subscribe(t, b, shared), 0, 1, 10)
}

func TestSpilledBodiesGoWithTheirMessages(t *testing.T) {
	t.Parallel()
	server := natsd.New(t, "max_payload: 200000")
	b, js := openURL(t, server.URL()), plainClient(t, server.URL())
	fill(t, b, 0, 0)
	large, wordy := numbered(0, 1)[0], numbered(0, 1)[0]
	large.Body = make([]byte, 200_000)
	wordy.Headers = map[string]any{"long": strings.Repeat("h", 100_000)}
	require.NoError(t, <-b.Publish(t.Context(), wordy, large, large))
	assert.EqualValues(t, 6, streamInfo(t, js, qStream).State.Msgs)

	sub := subscribe(t, b, broker.SubscribeOptions{Prefetch: 1})
	d := take(t, sub, 1)[0]
	assert.Equal(t, wordy.Headers, d.Headers)
	sub.Stop()
	sub.Ack(d)
	require.NoError(t, sub.Close(t.Context()))
	purged, err := b.Purge(t.Context(), q)
	require.NoError(t, err)
	assert.Equal(t, 2, purged)
	assert.Zero(t, streamInfo(t, js, qStream).State.Msgs)
}

// A purge moves the consumer's floor of acknowledgements, past whatever older delivery is still out.
func TestAMessageThatAnotherHoldsComesBackAfterLaterOnesHaveGone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	slow, quick := openEmbedded(t, dir), openEmbedded(t, dir)
	fill(t, slow, 0, 1)
	holder := subscribe(t, slow, broker.SubscribeOptions{Prefetch: 1})
	held := take(t, holder, 1)[0]

	sub := subscribe(t, quick, broker.SubscribeOptions{Prefetch: 200})
	for _, span := range [][2]int{{1, 101}, {101, 102}} {
		fill(t, quick, span[0], span[1])
		for _, d := range take(t, sub, span[1]-span[0]) {
			sub.Ack(d)
		}
		eventually(t, func() error {
			if left := contents(t, quick); len(left) > 0 {
				return fmt.Errorf("%d are ready", len(left))
			}
			info, err := quick.Queue(t.Context(), q)
			if err == nil && info.Ready+info.Unacknowledged != 1 {
				err = fmt.Errorf("%+v", info)
			}
			return err
		})
	}
	holder.Stop()
	holder.Release(held)
	require.NoError(t, holder.Close(t.Context()))
	assert.Equal(t, 0, number(t, take(t, sub, 1)[0]))
}

func TestALookThatRemovesLaterMessagesHidesNoneThatAnotherHolds(t *testing.T) {
	t.Parallel()
	url := natsd.New(t).URL()
	b := openURL(t, url)
	fill(t, b, 0, 52)
	var holder, other broker.Subscription
	var held, last *broker.Delivery
	require.NoError(t, b.Browse(t.Context(), q, broker.BrowseOptions{Owned: true}, func(d *broker.Delivery) (broker.Removal, error) {
		if holder == nil {
			holder = subscribe(t, b, broker.SubscribeOptions{Prefetch: 1})
			held = take(t, holder, 1)[0]
			other = subscribe(t, openURL(t, url), broker.SubscribeOptions{Prefetch: 100})
			last = take(t, other, 51)[50]
		}
		if n := number(t, d); n >= 7 && n <= 50 {
			return broker.Remove(), nil
		}
		return nil, nil
	}))
	other.Ack(last)
	counts(t, b, 0, 7)
	holder.Stop()
	holder.Release(held)
	require.NoError(t, holder.Close(t.Context()))
	assert.Equal(t, 0, number(t, take(t, other, 1)[0]))
}

func TestASpilledRetryThatFiredTwiceIsDeliveredOnce(t *testing.T) {
	t.Parallel()
	url := natsd.New(t).URL()
	b, js := openURL(t, url), plainClient(t, url)
	fill(t, b, 0, 0)
	_, err := js.Publish(t.Context(), "wasmworker.queue.q.body.x", []byte("0"))
	require.NoError(t, err)
	sub := subscribe(t, b, shared)
	for i, id := range []string{"first", "second"} {
		_, err = js.PublishMsg(t.Context(), &natsgo.Msg{Subject: "wasmworker.queue.q.later." + id, Data: []byte("{}"), Header: natsgo.Header{
			"Wasmworker.Body": {"x"}, "Nats-Schedule": {"@at " + time.Now().UTC().Format(time.RFC3339)}, "Nats-Schedule-Target": {"wasmworker.queue.q.in"},
		}})
		require.NoError(t, err)
		if i == 0 {
			expect(t, sub, 0, 0, 1)
		}
		require.Eventually(t, func() bool { return streamInfo(t, js, qStream).State.Msgs == 0 }, patience, poll)
	}
	fill(t, b, 1, 2)
	expect(t, sub, 1, 1, 2)
}
