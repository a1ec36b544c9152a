package main

import (
	"context"
	"fmt"
	"runtime/metrics"
	"strings"
	"time"

	"github.com/wasmworker/wasmworker/bench/internal/rig"
	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/broker/rabbitmq"
	"github.com/wasmworker/wasmworker/internal/deadletter"
	"github.com/wasmworker/wasmworker/worker"
)

const pageLength = 50

// measure does one thing to the queue, and checks that it met as many letters as it should.
func measure(ctx context.Context, name string) figure {
	start := time.Now()
	b := rig.Must(rabbitmq.Open(ctx, rabbitmq.Options{URLs: []string{*url}}))
	defer b.Close()
	q := deadletter.Queue{Broker: b, Name: dlq, Source: source, Owned: true}
	got, want := 0, *count
	inOrder := func(l *deadletter.Letter) error {
		if l.ID != id(got) {
			return fmt.Errorf("letter %d is %s", got, l.ID)
		}
		got++
		return nil
	}
	switch name {
	case "fill":
		got = fill(ctx, b)
	case "page":
		want = min(want, pageLength)
		rig.Check(q.List(ctx, deadletter.Selector{Limit: pageLength}, inOrder))
	case "list":
		rig.Check(q.List(ctx, deadletter.Selector{}, inOrder))
	case "summary":
		for _, g := range rig.Must(q.Summary(ctx, deadletter.Selector{})) {
			got += g.Count
		}
	case "replay":
		rig.Must(q.Replay(ctx, deadletter.Selector{}, deadletter.ReplayOptions{Progress: func(int, int) {}}))
	case "bare look":
		got = bareLook()
	case "bare replay":
		bareReplay()
	}
	took := time.Since(start)
	if strings.HasSuffix(name, "replay") {
		got = rig.Must(b.Queue(ctx, source)).Ready - rig.Must(b.Queue(ctx, dlq)).Ready
	}
	if got != want {
		rig.Check(fmt.Errorf("%s met %d letters, not %d", name, got, want))
	}
	// The runtime never unmaps memory, so what it has mapped by now is its peak.
	mapped := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
	metrics.Read(mapped)
	return figure{took, float64(mapped[0].Value.Uint64()) / (1 << 20)}
}

func id(n int) string { return fmt.Sprintf("00000000-0000-4000-8000-%012d", n) }

// fill makes both queues anew, with letters as a worker leaves them after its last retry.
func fill(ctx context.Context, b broker.Broker) (n int) {
	for _, name := range []string{source, dlq} {
		_ = b.DeleteQueue(ctx, name) // there is none the first time
		rig.Check(b.CreateQueue(ctx, broker.Queue{Name: name, Type: *kind}))
	}
	start := time.Now().UTC().Add(-time.Hour)
	for n < *count {
		var batch []broker.Publication
		for ; n < *count && len(batch) < 2000; n++ {
			at := start.Add(time.Duration(n) * time.Millisecond).Format(time.RFC3339Nano)
			batch = append(batch, broker.Publication{To: broker.Address{Queue: dlq}, Message: broker.Message{
				ID: id(n), ContentType: "application/json", RoutingKey: source,
				Body: fmt.Appendf(nil, `{"Payload":{"InvoiceId":%d,"Customer":"customer-%d@example.com","Total":129.5},`+
					`"RequeueCount":5,"MessageId":%q,"EnqueuedAt":%q,"TraceId":null,"Version":1}`, n, n%977, id(n), at),
				Headers: map[string]any{
					worker.HeaderReason: "AttemptLimitReached", worker.HeaderQueue: source, worker.HeaderAttempts: "6",
					worker.HeaderDescription: fmt.Sprintf("invoice %d: %s", n, []string{"mail: 503", "ledger: timed out", "no rate"}[n%3]),
					worker.HeaderModule:      "sha256:" + strings.Repeat("5a", 32), worker.HeaderFailedAt: at,
				},
			}})
		}
		rig.Check(<-b.Publish(ctx, batch...))
	}
	return n
}
