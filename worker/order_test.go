package worker_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/state"
	"github.com/wasmworker/wasmworker/internal/testkit"
	"github.com/wasmworker/wasmworker/worker"
)

func newOrderedRig(t *testing.T) *rig {
	r := newRig(t)
	var err error
	r.OrderBy, err = worker.ParseKey("header:key")
	require.NoError(t, err)
	return r
}

func keyed(key string, n int) broker.Message {
	return broker.Message{ID: fmt.Sprint(key, n), Headers: map[string]any{"key": key}, Body: []byte(strconv.Itoa(n))}
}

func TestEachKeyKeepsItsOrderThroughRetriesAndTwoHosts(t *testing.T) {
	r := newOrderedRig(t)
	r.Retry.Max = 2
	random := rand.New(rand.NewPCG(1, 2))
	var messages []broker.Message
	for n := range 400 {
		messages = append(messages, keyed(fmt.Sprint("k", random.IntN(10), "-"), n))
	}
	r.send(messages...)

	var running sync.Map
	var runs list[[2]string]
	halfWay := make(chan struct{}, 3)
	handler := func(_ context.Context, m *abi.Message) abi.Result {
		_, overlaps := running.LoadOrStore(m.Header("key"), true)
		assert.False(t, overlaps)
		defer running.Delete(m.Header("key"))
		runs.add([2]string{m.Header("key"), string(m.Payload)})
		switch n, _ := strconv.Atoi(string(m.Payload)); {
		case n == 200:
			halfWay <- struct{}{}
		case n%50 == 1, n%7 == 0 && m.Attempt == 1:
			return retry
		}
		return ack
	}
	first := r.start(handler)
	second := r.start(handler)
	testkit.Receive(t, "half of the messages", halfWay)
	first.Drain(t.Context())
	r.finish(second)

	byKey := map[string][]int{}
	for _, run := range runs.all() {
		n, _ := strconv.Atoi(run[1])
		byKey[run[0]] = append(byKey[run[0]], n)
	}
	for key, numbers := range byKey {
		assert.True(t, slices.IsSorted(numbers), "%s: %v", key, numbers)
	}
	assert.EqualValues(t, 392, first.Counts().Acknowledged+second.Counts().Acknowledged)
	assert.Len(t, r.read(r.DLQ), 8, "a dead letter releases its key")
}

func TestAStuckKeyHoldsBackNoOther(t *testing.T) {
	r := newOrderedRig(t)
	r.Retry.Delay = time.Hour
	var messages []broker.Message
	for n := range 3000 {
		messages = append(messages, keyed("stuck", n))
	}
	r.send(append(messages, keyed("free", 0), message("no key", "1"))...)
	ran := make(chan string, 3002)
	r.start(func(_ context.Context, m *abi.Message) abi.Result {
		if ran <- m.ID; m.Header("key") == "stuck" {
			return retry
		}
		return ack
	})
	next := func() string { return testkit.Receive(t, "a run", ran) }
	assert.ElementsMatch(t, []string{"stuck0", "free0", "no key"}, []string{next(), next(), next()})
}

func TestARetryInPlaceKeepsItsCountAndItsDelayOnTheNextHost(t *testing.T) {
	r := newOrderedRig(t)
	r.Retry = worker.Retry{Max: 2, Delay: 300 * time.Millisecond, Backoff: worker.Fixed, MaxDelay: time.Hour}
	r.send(keyed("k", 0))
	var attempts list[int]
	var times list[time.Time]
	for {
		h := r.start(func(_ context.Context, m *abi.Message) abi.Result {
			attempts.add(m.Attempt)
			times.add(time.Now())
			return retry
		})
		testkit.Eventually(t, "a failure", func() bool { return h.Counts().Requeued+h.Counts().DeadLettered > 0 })
		if h.Counts().DeadLettered > 0 {
			break
		}
		h.kill()
		require.Less(t, len(attempts.all()), 10)
	}
	assert.Equal(t, []int{1, 2, 3}, attempts.all())
	assert.GreaterOrEqual(t, times.all()[1].Sub(times.all()[0]), r.Retry.Delay)
	assert.Equal(t, "0", string(r.deadLetter().Body))
}

func TestARetryInPlaceKeepsItsCountThroughADrain(t *testing.T) {
	r := newOrderedRig(t)
	r.send(keyed("k", 0))
	running := make(chan int, 1)
	hang := func(ctx context.Context, m *abi.Message) abi.Result {
		running <- m.Attempt
		<-ctx.Done()
		return retry
	}
	first := r.start(func(ctx context.Context, m *abi.Message) abi.Result {
		if m.Attempt < 3 {
			return retry
		}
		return hang(ctx, m)
	})
	testkit.Receive(t, "the third run", running)
	first.stop()
	r.start(hang)
	assert.Equal(t, 3, testkit.Receive(t, "the next host's run", running))
}

// On RabbitMQ a look hides the notes, so none may be due once the next host can start.
func TestOldNotesAreErasedBeforeTheQueueIsHandedOver(t *testing.T) {
	r := newOrderedRig(t)
	r.send(keyed("k", 0))
	third := make(chan struct{})
	h := r.host(func(ctx context.Context, m *abi.Message) abi.Result {
		if m.Attempt == 3 {
			close(third)
			<-ctx.Done()
		}
		return retry
	})
	queues, left := r.Queues(), -1
	notes := queues[slices.IndexFunc(queues, func(q broker.Queue) bool { return strings.HasPrefix(q.Name, broker.InternalPrefix) })]
	h.closing = func() { left = len(r.read(notes.Name)) }
	require.NoError(t, h.Start(t.Context()))
	testkit.Receive(t, "the third run", third)
	h.stop()
	assert.Equal(t, 1, left)
}

func TestEqualMessagesDoNotTakeEachOthersCount(t *testing.T) {
	r := newOrderedRig(t)
	r.Retry.Delay = 300 * time.Millisecond
	equal := func(key string) broker.Message {
		return broker.Message{Headers: map[string]any{"key": key}, Body: []byte("1")}
	}
	r.send(equal("held"), equal("failed"), equal("failed"))
	var failed atomic.Bool
	first := r.start(func(ctx context.Context, m *abi.Message) abi.Result {
		if m.Header("key") == "held" || failed.Swap(true) {
			<-ctx.Done()
		}
		return retry
	})
	testkit.Eventually(t, "a failure", func() bool { return first.Counts().Requeued == 1 })
	first.kill()

	var runs list[string]
	r.finish(r.start(func(_ context.Context, m *abi.Message) abi.Result {
		runs.add(fmt.Sprint(m.Header("key"), m.Attempt))
		return ack
	}))
	assert.ElementsMatch(t, []string{"held1", "failed2", "failed1"}, runs.all())
}

// counting is a store that counts the keys that are claimed at once.
type counting struct {
	worker.Store
	claims atomic.Int64
}

func (c *counting) Swap(ctx context.Context, key string, old, value []byte, ttl time.Duration) (bool, []byte, error) {
	if old == nil {
		c.claims.Add(1)
	}
	return c.Store.Swap(ctx, key, old, value, ttl)
}

func TestKeysThatWaitForASlotStayOnDisk(t *testing.T) {
	r, memory := newOrderedRig(t), state.Memory()
	defer memory.Close()
	store := &counting{Store: memory}
	r.Store, r.Dedupe, r.Concurrency, r.Bytes, r.SpillDir = store, time.Hour, 1, true, t.TempDir()
	const messages = 24
	for n := range messages {
		m := keyed(fmt.Sprint(n), n)
		m.Body = make([]byte, 4<<20)
		r.send(m)
	}
	arrived := make(chan struct{})
	var done, most atomic.Int64
	h := r.start(func(context.Context, *abi.Message) abi.Result {
		<-arrived
		most.Store(max(most.Load(), store.claims.Load()-done.Add(1)+1))
		return ack
	})
	testkit.Eventually(t, "all to arrive", func() bool { return h.Counts().Received == messages })
	close(arrived)
	r.finish(h)
	assert.LessOrEqual(t, most.Load(), int64(64/4))
}
