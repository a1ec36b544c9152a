package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/internal/testkit"
	"github.com/wasmworker/wasmworker/internal/testkit/program"
)

func TestTheDemoWorksInAnEmptyFolderAndItsHintsDoToo(t *testing.T) {
	s := newSite(t)
	s.Dir = t.TempDir()
	first := s.must("", "demo")
	assert.Contains(t, first.Stderr, "2000/2000")
	for _, count := range []string{"2000 invoices sent", "1959 acknowledged", "41 dead letters", "40 UnknownInvoice", "1 InvalidMessage", "119 retries"} {
		assert.Contains(t, first.Stdout, count)
	}
	_, hints, _ := strings.Cut(first.Stdout, "Try next:\n")
	require.NotEmpty(t, hints)
	for hint := range strings.Lines(hints) {
		if !strings.Contains(hint, " # ") { // those run until they are stopped
			assert.NotEmpty(t, s.must("", strings.TrimPrefix(strings.TrimSpace(hint), s.Binary)).Stdout)
		}
	}
	assert.Subset(t, s.query("demo")[0], program.Line{"sent": 2000.0, "acknowledged": 1959.0, "dead_lettered": 41.0}, "a second run starts afresh")
}

func TestOneModuleWithNoConfig(t *testing.T) {
	onEachBroker(t, func(s *site) {
		s.must("{\"InvoiceId\":7}\n{\"InvoiceId\":50}\n", "send invoices --lines")
		summary := s.query("run invoice.wasm --queue invoices --output documents --until-empty")
		assert.Subset(s, summary[0], program.Line{"worker": "invoices", "acknowledged": 1.0, "dead_lettered": 1.0})
		assert.Len(s, s.peek("documents"), 1)
		assert.Equal(s, []any{"UnknownInvoice"}, column(s.query("dlq list invoices"), "reason"))
	})
}

func TestEveryVerdict(t *testing.T) {
	onEachBroker(t, func(s *site) {
		s.configure("", "timeout: 3s", "retry: {max: 2, delay: 20ms}", "secrets: {TOKEN: hunter2}")
		for id, body := range map[string]string{
			"ack": `{}`, "recovers": `{"Do":"retry","Until":3}`, "retry": `{"Do":"retry","Say":"busy"}`, "reject": `{"Do":"leak"}`,
			"drop": `{"Do":"drop"}`, "panic": `{"Do":"panic","Say":"boom"}`, "sleep": `{"Do":"sleep"}`, "invalid": "render \xff", "empty": "",
		} {
			s.must(body, "send jobs --correlation-id c --header h=v --id "+id)
		}
		run := s.must("", "run --until-empty")
		assert.Equal(s, "jobs: 2 acknowledged, 6 dead-lettered, 1 dropped, 0 duplicates, 8 requeues\n", run.Stdout)
		assert.Regexp(s, `msg=dropped .*message_id=drop .*reason=Stale`, run.Stderr)
		assert.NotContains(s, run.Stderr, "hunter2")

		outputs := s.outputs()
		assert.ElementsMatch(s, []any{"ack", "recovers"}, column(outputs, "ID"))
		assert.NotEqual(s, outputs[0]["Random"], outputs[1]["Random"])

		letters := map[any]program.Line{}
		for _, letter := range s.query("dlq list jobs") {
			letters[letter["id"]] = letter
			assert.Equal(s, "c", letter["correlation_id"])
			assert.Equal(s, "jobs", letter["routing_key"])
			assert.Subset(s, letter["headers"], map[string]any{"h": "v", "wasmworker-queue": "jobs"})
			assert.Regexp(s, "^sha256:[0-9a-f]{64}$", letter["module"])
		}
		require.Len(s, letters, 6)
		assert.Subset(s, letters["retry"], program.Line{"reason": "AttemptLimitReached", "description": "busy", "attempts": 3.0})
		assert.Subset(s, letters["reject"], program.Line{"reason": "Unwanted", "attempts": 1.0, "payload": `{"Do":"leak"}`})
		assert.NotContains(s, letters["reject"]["description"], "hunter2")
		assert.Contains(s, letters["panic"]["description"], "boom")
		assert.Contains(s, letters["panic"]["stack"], "main.act")
		assert.Regexp(s, "^Timeout", letters["sleep"]["description"])
		assert.Subset(s, letters["invalid"], program.Line{"reason": "InvalidMessage", "payload": "cmVuZGVyIP8=", "payload_encoding": "base64"})
		assert.Subset(s, letters["empty"], program.Line{"reason": "InvalidMessage", "payload": ""})
	})
}

func TestProbesAndMetrics(t *testing.T) {
	onEachBroker(t, func(s *site) {
		s.configure("")
		h := s.start()
		assert.JSONEq(s, `{"status":"ok","checks":[{"name":"queue-worker:jobs","status":"ok"}]}`, h.awaitReadiness(http.StatusOK))
		status, _, err := h.Get(s.Context(), "/healthz")
		require.NoError(s, err)
		assert.Equal(s, http.StatusOK, status)

		_, page, err := h.Get(s.Context(), "/metrics")
		require.NoError(s, err)
		for name := range strings.FieldsSeq(`messages_received_total messages_processed_total messages_requeued_total
			messages_deserialization_failed_total messages_dropped_max_requeue_total messages_dlq_total start_failed_total
			stopped_total message_processing_errors_total message_deserialization_errors_total
			message_processing_duration_seconds_count in_flight dlq_depth cpu_seconds_total`) {
			assert.Contains(s, page, "\nqueue_worker_"+name+`{queue="jobs",worker="jobs"} 0`+"\n")
		}
		h.awaitMetric("running", 1)
		h.awaitMetric("started_total", 1)

		s.must("{}\nnot JSON\n", "send jobs --lines")
		for _, name := range []string{"messages_processed_total", "messages_deserialization_failed_total", "dlq_depth"} {
			h.awaitMetric(name, 1)
		}
		assert.NotEmpty(s, h.await(`"msg":"running"`)["message_id"])
		h.drain()
	})
}

func TestADrainFinishesWhatRuns(t *testing.T) {
	onEachBroker(t, func(s *site) {
		g := s.gate()
		s.configure("", g.allow(), "concurrency: 2")
		s.must(strings.Repeat(g.message("/"), 10), "send jobs --lines")
		h := s.start()
		testkit.Receive(s, "a call", g.arrived)
		testkit.Receive(s, "a call", g.arrived)
		require.NoError(s, h.Signal(syscall.SIGTERM))
		assert.Contains(s, h.awaitReadiness(http.StatusServiceUnavailable), "draining")
		g.open()
		testkit.Receive(s, "the end", h.Ended())
		assert.Subset(s, s.lines(h.drain().Stdout)[0], program.Line{"acknowledged": 2.0})
		assert.Len(s, s.peek("jobs"), 8)
	})
}

func TestWhatOutlastsADrainIsGivenBackUncounted(t *testing.T) {
	onEachBroker(t, func(s *site) {
		g := s.gate()
		s.configure("drain_timeout: 10ms", g.allow(), "max_deliveries: 1", "retry: {max: 0}")
		s.must(g.message("/"), "send jobs")
		for range 3 {
			h := s.start()
			testkit.Receive(s, "a call", g.arrived)
			h.drain()
		}
		g.open()
		s.must("", "run --until-empty")
		assert.Equal(s, []any{1.0}, column(s.outputs(), "Attempt"))
	})
}

func TestRetriesOutliveTheirHost(t *testing.T) {
	onEachBroker(t, func(s *site) {
		s.configure("", "retry: {delay: 1s}")
		s.must(`{"Do":"retry","Until":2}`, "send jobs")
		h := s.start()
		h.await("will retry")
		h.Stop(os.Kill)
		s.must("", "run --until-empty")
		assert.Contains(s, column(s.outputs(), "Attempt"), 2.0)
	})
}

func TestAMessageThatKillsHosts(t *testing.T) {
	t.Parallel()
	for _, order := range []string{"", "order_by: json:/Say"} {
		for _, kind := range []string{"embedded", "quorum", "classic"} {
			t.Run(kind+" "+order, func(t *testing.T) {
				var s *site
				if kind == "embedded" {
					s = newSite(t)
				} else {
					s = newRabbitSite(t)
					s.must("", "queue create jobs --type "+kind)
				}
				g := s.gate()
				s.configure("", g.allow(), "max_deliveries: 3", order)
				var lines strings.Builder
				for n := range 60 {
					if fmt.Fprintf(&lines, "{\"Say\":\"%d\"}\n", n%5); n == 30 {
						fmt.Fprintf(&lines, `{"Say":"0","Call":"%s"}`+"\n", g.URL)
					}
				}
				s.must(lines.String(), "send jobs --lines --id m")
				for range 4 {
					h := s.start()
					testkit.Receive(s, "the poison", g.arrived)
					h.Stop(os.Kill)
				}
				s.must("", "run --until-empty")
				letters := s.query("dlq list jobs")
				assert.Equal(s, []any{"DeliveryLimitReached"}, column(letters, "reason"))
				assert.Equal(s, []any{"m-32"}, column(letters, "id"))
				done := map[any]bool{}
				for _, id := range column(s.outputs(), "ID") {
					done[id] = true
				}
				assert.Len(s, done, 60)
			})
		}
	}
}

func TestOneWorkerFeedsAnother(t *testing.T) {
	onEachBroker(t, func(s *site) {
		s.write("wasmworker.yaml", `
defaults: {module: puppet.wasm}
workers:
  first: {queue: z, allow: {publish: [a]}, bindings: [{exchange: events, key: 'job.*'}]}
  second: {queue: a, output: done}
`)
		s.must("", "run --until-empty")
		s.must(`{"Publish":"a","Say":"{\"Say\":\"passed on\"}"}`, "send job.new --exchange events --delay 200ms")
		testkit.Eventually(s, "the output", func() bool {
			s.must("", "run --until-empty")
			return len(s.outputs()) > 0
		})
		assert.Equal(s, []any{"passed on"}, column(s.outputs(), "Say"))
	})
}
