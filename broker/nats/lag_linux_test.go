package nats_test

import (
	"regexp"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/testkit/natsd"
	"github.com/wasmworker/wasmworker/internal/wait"
)

// limp suspends one server after another for a moment, until the test ends.
func limp(t *testing.T, servers []*natsd.Server) {
	var pids []int
	for _, server := range servers {
		pid, err := strconv.Atoi(regexp.MustCompile(`^\[(\d+)\]`).FindStringSubmatch(server.Log())[1])
		require.NoError(t, err)
		pids = append(pids, pid)
	}
	var limping sync.WaitGroup
	t.Cleanup(limping.Wait)
	limping.Go(func() {
		for ctx, i := t.Context(), 0; ctx.Err() == nil; i++ {
			assert.NoError(t, syscall.Kill(pids[i%len(pids)], syscall.SIGSTOP))
			_ = wait.For(ctx, 100*time.Millisecond)
			assert.NoError(t, syscall.Kill(pids[i%len(pids)], syscall.SIGCONT))
			_ = wait.For(ctx, 10*time.Millisecond)
		}
	})
}

func TestAReplicaThatIsBehindBringsNothingBack(t *testing.T) {
	t.Parallel()
	servers := natsd.NewCluster(t)
	limp(t, servers)
	var queues sync.WaitGroup
	for i := range 9 {
		b, name := openURL(t, servers[i%3].URL()), strconv.Itoa(i)
		queues.Go(func() { t.Run(name, func(t *testing.T) { handOver(t, b, name, i >= 6) }) })
	}
	queues.Wait()
}

// handOver has one subscriber after another acknowledge all but the first message, which leaves holes.
func handOver(t *testing.T, b broker.Broker, queue string, look bool) {
	const rounds, each = 10, 20
	all := numbered(0, 1+rounds*each)
	for i := range all {
		all[i].To.Queue = queue
	}
	require.NoError(t, b.CreateQueue(t.Context(), broker.Queue{Name: queue}))
	require.NoError(t, <-b.Publish(t.Context(), all...))
	for round := range rounds {
		sub, err := b.Subscribe(t.Context(), queue, broker.SubscribeOptions{Prefetch: 1 + each, Exclusive: true})
		require.NoError(t, err)
		for i, d := range take(t, sub, 1+each)[1:] {
			require.Equal(t, 1+round*each+i, number(t, d), "delivered")
			sub.Ack(d)
		}
		require.NoError(t, sub.Close(t.Context()))
		if look {
			require.NoError(t, b.Browse(t.Context(), queue, broker.BrowseOptions{Limit: 2}, func(d *broker.Delivery) (broker.Removal, error) {
				assert.True(t, number(t, d) == 0 || number(t, d) > (round+1)*each, "shown")
				return nil, nil
			}))
		}
	}
}
