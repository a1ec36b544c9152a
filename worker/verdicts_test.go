package worker_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/testkit"
	"github.com/wasmworker/wasmworker/worker"
)

func TestOnlyAnAckSendsOutputAndPublications(t *testing.T) {
	r := newRig(t)
	r.Retry.Max = 1
	verdicts := map[string]abi.Verdict{"0": abi.Ack, "1": abi.Retry, "2": abi.DeadLetter, "3": abi.Drop, "4": abi.Crash}
	r.send(numbered(5)...)
	h := r.start(func(_ context.Context, m *abi.Message) abi.Result {
		return abi.Result{Verdict: verdicts[m.ID], Output: m.Payload, Published: []abi.Publication{{Queue: r.Queue + ".made", Body: m.Payload}}}
	})
	r.finish(h)
	for _, queue := range []string{r.Output, r.Queue + ".made"} {
		sent := r.read(queue)
		require.Len(t, sent, 1)
		assert.JSONEq(t, `{"n":0}`, string(sent[0].Body))
	}
	assert.Equal(t, worker.Counts{Received: 7, Acknowledged: 1, Requeued: 2, DeadLettered: 3, Dropped: 1, Crashes: 2}, h.Counts())

	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(h.Worker)
	families, err := registry.Gather()
	require.NoError(t, err)
	values := map[string]float64{}
	for _, f := range families {
		m := f.GetMetric()[0]
		values[strings.TrimPrefix(f.GetName(), "queue_worker_")] = m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
	}
	assert.Subset(t, values, map[string]float64{
		"messages_received_total": 7, "messages_processed_total": 1, "messages_requeued_total": 2, "messages_dlq_total": 3,
		"messages_dropped_max_requeue_total": 2, "message_processing_errors_total": 2, "message_processing_duration_seconds": 7,
		"dlq_depth": 3, "started_total": 1, "stopped_total": 1, "running": 0, "in_flight": 0,
	})
}

func TestASecondRunPublishesUnderTheSameIDs(t *testing.T) {
	r := newRig(t)
	r.Concurrency = 1
	first := message("a", "1")
	first.CorrelationID = "c"
	r.send(first, first, message("b", "1"), message("", "1"), message("", "1"))
	r.finish(r.start(func(_ context.Context, m *abi.Message) abi.Result {
		return abi.Result{Verdict: abi.Ack, Output: []byte(m.CorrelationID + "!")}
	}))
	ids := map[string]int{}
	for _, m := range r.read(r.Output) {
		ids[m.ID]++
		assert.Equal(t, m.CorrelationID+"!", string(m.Body))
	}
	assert.Len(t, ids, 4, "the two runs of a share an id, and equal bodies with no id do not")
}

func TestRetriesEndInADeadLetter(t *testing.T) {
	r := newRig(t)
	const payload = "{\"n\":9007199254740993, \"s\":\"<é>&\"}\n"
	r.send(broker.Message{ID: "m", CorrelationID: "c", Priority: 3, ContentType: "application/json", Headers: map[string]any{"h": "v"}, Body: []byte(payload)})
	var runs list[abi.Message]
	r.finish(r.start(func(_ context.Context, m *abi.Message) abi.Result {
		runs.add(*m)
		return retry
	}))
	require.Len(t, runs.all(), 6)
	for i, m := range runs.all() {
		assert.Equal(t, []any{i + 1, payload, "m", "c", r.Queue, []abi.Field{{Name: "h", Value: "v"}}},
			[]any{m.Attempt, string(m.Payload), m.ID, m.CorrelationID, m.RoutingKey, m.Headers})
	}
	letter := r.deadLetter()
	assert.Equal(t, []any{"m", "c", uint8(3), "application/json"}, []any{letter.ID, letter.CorrelationID, letter.Priority, letter.ContentType})
	assert.True(t, strings.HasPrefix(string(letter.Body), `{"Payload":`+payload+`,"RequeueCount":5,"MessageId":"m",`), "%s", letter.Body)
	assert.Subset(t, letter.Headers, map[string]any{
		"h": "v", "wasmworker-reason": "AttemptLimitReached", "wasmworker-description": "Busy: try later",
		"wasmworker-queue": r.Queue, "wasmworker-attempts": "6", "wasmworker-module": "sha256:test",
	})
	failedAt, err := time.Parse(time.RFC3339, letter.Header("wasmworker-failed-at"))
	require.NoError(t, err)
	assert.WithinDuration(t, time.Now(), failedAt, time.Hour)
}

func TestAnEnvelopesCountAndIDBeatTheBrokers(t *testing.T) {
	r := newRig(t)
	body := `{"payload":7,"requeueCount":5,"messageId":"inner","traceId":"t"}`
	r.send(message("outer", body))
	var runs list[string]
	r.finish(r.start(func(_ context.Context, m *abi.Message) abi.Result {
		runs.add(fmt.Sprint(m.ID, " ", m.TraceID, " ", m.Attempt))
		return retry
	}))
	assert.Equal(t, []string{"inner t 6"}, runs.all())
	assert.Equal(t, body, string(r.deadLetter().Body))
}

func TestSomeBodiesAreNeverWrapped(t *testing.T) {
	const lookalike = `{"Payload":1,"RequeueCount":9}`
	for name, change := range map[string]func(*rig, *broker.Message){
		"bytes":              func(r *rig, _ *broker.Message) { r.Bytes = true },
		"CloudEvents":        func(_ *rig, m *broker.Message) { m.ContentType = "application/cloudevents+json" },
		"binary CloudEvents": func(_ *rig, m *broker.Message) { m.Headers = map[string]any{"cloudEvents_specversion": "1.0"} },
	} {
		t.Run(name, func(t *testing.T) {
			r, m := newRig(t), message("m", lookalike)
			r.Retry.Max = 2
			change(r, &m)
			r.send(m)
			var runs list[string]
			r.finish(r.start(func(_ context.Context, m *abi.Message) abi.Result {
				runs.add(string(m.Payload))
				return retry
			}))
			assert.Equal(t, []string{lookalike, lookalike, lookalike}, runs.all())
			assert.Equal(t, lookalike, string(r.deadLetter().Body))
		})
	}
}

func TestAnInvalidMessageNeverReachesTheHandler(t *testing.T) {
	r := newRig(t)
	r.send(message("m", "render \xff7"))
	r.finish(r.start(func(context.Context, *abi.Message) abi.Result {
		t.Error("the handler ran")
		return ack
	}))
	assert.Equal(t, "render \xff7", string(r.deadLetter().Body))
	assert.Equal(t, "InvalidMessage", r.deadLetter().Header(worker.HeaderReason))
}

func TestANativeHandlersPanicIsACrashAndItsErrorARetry(t *testing.T) {
	r := newRig(t)
	r.OnCrash = abi.DeadLetter
	r.send(message("m", "1"))
	w, err := worker.New(embedded, worker.HandlerFunc(func(_ context.Context, m *abi.Message) (abi.Result, error) {
		if m.Attempt == 1 {
			return ack, errors.New("not yet")
		}
		panic("boom")
	}), r.Config)
	require.NoError(t, err)
	require.NoError(t, w.Start(t.Context()))
	r.finish(&host{Worker: w})
	letter := r.deadLetter()
	assert.Subset(t, letter.Headers, map[string]any{"wasmworker-reason": "Trap", "wasmworker-description": "panic: boom", "wasmworker-attempts": "2"})
	assert.Contains(t, letter.Header(worker.HeaderStack), "TestANativeHandlers")
}

func TestWithoutADeadLetterQueueTheMessageIsDropped(t *testing.T) {
	r := newRig(t)
	r.DLQ = ""
	r.send(message("m", "1"))
	h := r.start(always(abi.Result{Verdict: abi.DeadLetter}))
	r.finish(h)
	assert.Equal(t, worker.Counts{Received: 1, Dropped: 1}, h.Counts())
}

func TestTheOriginalWaitsUntilItsCopyIsConfirmed(t *testing.T) {
	for name, result := range map[string]abi.Result{"output": {Verdict: abi.Ack, Output: []byte("x")}, "retry": retry, "dead letter": {Verdict: abi.DeadLetter}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.Retry.Max = 1
			r.send(message("m", "1"))
			var mended atomic.Bool
			h := r.host(always(result))
			h.meddle = func(broker.Publication) error {
				if mended.Load() {
					return nil
				}
				return broker.ErrRefused
			}
			require.NoError(t, h.Start(t.Context()))
			testkit.Eventually(t, "poor health", func() bool { return errors.Is(h.Worker.Health(), broker.ErrRefused) })
			info, err := embedded.Queue(t.Context(), r.Queue)
			require.NoError(t, err)
			assert.Equal(t, 1, info.Unacknowledged)

			mended.Store(true)
			testkit.Eventually(t, "good health", func() bool { return h.Worker.Health() == nil })
			r.finish(h)
			assert.Len(t, append(r.read(r.Output), r.read(r.DLQ)...), 1)
		})
	}
}

func TestWhatIsTooLargeForTheBroker(t *testing.T) {
	const limit = 1000
	body := `"` + strings.Repeat("x", limit-2) + `"`
	limited := func(r *rig, h handle) {
		r.Retry.Max = 2
		made := r.host(h)
		made.meddle = func(p broker.Publication) error {
			if headers, _ := json.Marshal(p.Headers); len(p.Body) > limit || len(headers) > limit {
				return broker.ErrTooLarge
			}
			return nil
		}
		require.NoError(r, made.Start(r.Context()))
		r.finish(made)
	}
	t.Run("an envelope gives way to a header", func(t *testing.T) {
		r := newRig(t)
		r.send(message("m", body))
		limited(r, always(abi.Result{Verdict: abi.Retry, Description: strings.Repeat("why ", limit)}))
		assert.Equal(t, body, string(r.deadLetter().Body))
		assert.Subset(t, r.deadLetter().Headers, map[string]any{"wasmworker-reason": "AttemptLimitReached", "wasmworker-attempts": "3"})
	})
	t.Run("an output is a crash", func(t *testing.T) {
		r := newRig(t)
		r.OnCrash = abi.DeadLetter
		r.send(message("m", "1"))
		limited(r, always(abi.Result{Verdict: abi.Ack, Output: make([]byte, limit+1)}))
		assert.Equal(t, "OutputLimit", r.deadLetter().Header(worker.HeaderReason))
	})
	t.Run("headers give way to the body", func(t *testing.T) {
		r := newRig(t)
		r.send(broker.Message{Body: []byte("1"), Headers: map[string]any{"big": body}})
		limited(r, always(retry))
		assert.Equal(t, "1", string(r.deadLetter().Body))
		assert.Equal(t, "RequeueFailed", r.deadLetter().Header(worker.HeaderReason))
	})
}

func TestPublishingToAMissingExchangeFailsTheAttempt(t *testing.T) {
	r := newRig(t)
	r.Retry.Max = 0
	r.send(message("m", "1"))
	r.finish(r.start(always(abi.Result{Verdict: abi.Ack, Published: []abi.Publication{{Exchange: "absent"}}})))
	assert.Regexp(t, "^PublishFailed: .*absent", r.deadLetter().Header(worker.HeaderDescription))
}

func TestWithoutDelaysARetryReturnsAtOnce(t *testing.T) {
	r := newRig(t)
	r.Retry.Delay, r.Retry.Max = time.Hour, 1
	r.send(message("m", "1"))
	w, err := worker.New(struct{ worker.Broker }{embedded}, worker.HandlerFunc(func(context.Context, *abi.Message) (abi.Result, error) {
		return retry, nil
	}), r.Config)
	require.NoError(t, err)
	require.NoError(t, w.Start(t.Context()))
	r.finish(&host{Worker: w})
	assert.Equal(t, "2", r.deadLetter().Header(worker.HeaderAttempts))
}
