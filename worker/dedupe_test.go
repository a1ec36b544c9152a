package worker_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/internal/state"
	"github.com/wasmworker/wasmworker/internal/testkit"
	"github.com/wasmworker/wasmworker/worker"
)

func newDedupeRig(t *testing.T) *rig {
	r, store := newRig(t), state.Memory()
	t.Cleanup(func() { _ = store.Close() })
	r.Dedupe, r.Store = time.Hour, store
	return r
}

func TestEachKeyIsAcknowledgedOnceAcrossHosts(t *testing.T) {
	r := newDedupeRig(t)
	for _, m := range numbered(40) {
		r.send(m, m, m)
	}
	var running sync.Map
	var acknowledged list[string]
	handler := func(_ context.Context, m *abi.Message) abi.Result {
		_, overlaps := running.LoadOrStore(m.ID, true)
		assert.False(t, overlaps)
		defer running.Delete(m.ID)
		if len(m.ID) == 1 && m.Attempt == 1 {
			return retry
		}
		acknowledged.add(m.ID)
		return ack
	}
	first, second := r.start(handler), r.start(handler)
	r.finish(first, second)
	assert.Len(t, acknowledged.all(), 40)
	assert.EqualValues(t, 80, first.Counts().Duplicates+second.Counts().Duplicates)
}

func TestAKeyIsRecordedOnlyByAnAcknowledgement(t *testing.T) {
	r := newDedupeRig(t)
	var err error
	r.DedupeBy, err = worker.ParseKey("json:/n")
	require.NoError(t, err)

	r.send(message("stopped, then rejected", `{"n":1}`))
	running := make(chan struct{})
	h := r.start(func(ctx context.Context, _ *abi.Message) abi.Result {
		close(running)
		<-ctx.Done()
		return ack
	})
	testkit.Receive(t, "a run", running)
	h.stop()
	r.finish(r.start(always(abi.Result{Verdict: abi.DeadLetter})))
	r.deadLetter()

	r.send(message("runs", `{"n":1}`), message("skipped", `{"n":1}`), message("no key", "{}"), message("no key", "{}"))
	h = r.start(always(ack))
	r.finish(h)
	assert.Equal(t, worker.Counts{Received: 4, Acknowledged: 3, Duplicates: 1}, h.Counts())

	replayed := message("replayed", `{"n":1}`)
	replayed.Headers = map[string]any{worker.HeaderReplayed: "true"}
	r.send(replayed)
	h = r.start(always(ack))
	r.finish(h)
	assert.EqualValues(t, 1, h.Counts().Acknowledged)
}

func TestEqualMessagesWithNoIDAreNotDuplicates(t *testing.T) {
	r := newDedupeRig(t)
	r.send(message("", "1"), message("", "1"))
	h := r.start(always(ack))
	r.finish(h)
	assert.EqualValues(t, 2, h.Counts().Acknowledged)
}
