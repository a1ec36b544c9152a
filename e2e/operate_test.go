package e2e

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/wasmworker/wasmworker/internal/testkit"
	"github.com/wasmworker/wasmworker/internal/testkit/program"
)

func (s *site) server(handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	s.Cleanup(server.Close)
	return server.URL
}

func TestDeadLettersAreFoundMendedAndReplayed(t *testing.T) {
	onEachBroker(t, func(s *site) {
		posts := make(chan program.Line, 10)
		hook := s.server(func(_ http.ResponseWriter, r *http.Request) {
			var post program.Line
			assert.NoError(s, json.NewDecoder(r.Body).Decode(&post))
			posts <- post
		})
		s.configure("", "retry: {max: 1, delay: 1ms}", "owner: billing", "notify: "+hook+"/hunter2")
		var lines strings.Builder
		for n := range 20 {
			fmt.Fprintf(&lines, `{"Do":"retry","Say":"order %d is locked"}`+"\n", n)
		}
		s.must(lines.String()+`{"Do":"panic","Say":"boom"}`+"\nnonsense", "send jobs --lines --id m")
		h := s.start()
		assert.Subset(s, testkit.Receive(s, "a post", posts), program.Line{"worker": "jobs", "owner": "billing"})
		h.awaitMetric("dlq_depth", 22)
		assert.NotContains(s, s.must("", "status jobs").Stdout, "hunter2")

		for _, via := range []string{"", " --host " + h.URL} {
			groups := s.query("dlq summary jobs" + via)
			assert.Equal(s, []any{20.0, 1.0, 1.0}, column(groups, "count"))
			assert.Len(s, s.query(fmt.Sprint("dlq list jobs --since 1h --group ", groups[0]["key"], via)), 20)
			assert.Empty(s, s.query("dlq list jobs --until 2020-01-01"+via))
			assert.Equal(s, s.query("dlq list jobs")[2]["id"], s.query("dlq list jobs --limit 3" + via)[2]["id"])
			assert.Subset(s, s.query("dlq replay jobs --dry-run --reason attemptlimitreached" + via)[0], program.Line{"replayed": 21.0, "dry_run": true})
		}
		reproduced := s.try(s.must("", "dlq show jobs --match boom").Stdout, "invoke puppet.wasm --json")
		assert.Subset(s, s.lines(reproduced.Stdout)[0], program.Line{"verdict": "crash"})

		assert.Equal(s, 2, s.try("", "dlq replay jobs").Status)
		assert.Equal(s, 2, s.try("", "dlq discard jobs --yes --match= --all").Status)
		s.write("mended.json", `{"Say":"mended"}`)
		s.must("", "dlq replay jobs --id m-22 --body mended.json --host "+h.URL)
		s.awaitCount("done", 1)
		assert.Subset(s, s.outputs()[0], program.Line{"ID": "m-22", "Say": "mended", "Attempt": 1.0})

		assert.Equal(s, "21 dead letters replayed\n", s.must("", "dlq replay jobs --all").Stdout)
		h.awaitMetric("messages_dlq_total", 43)
		assert.Equal(s, 1, s.try("", "dlq discard jobs --all").Status, "it asks first")
		assert.Equal(s, "5 dead letters discarded\n", s.must("y\n", "dlq discard jobs --limit 5").Stdout)
		h.awaitMetric("dlq_depth", 16)
		h.drain()
		assert.Empty(s, posts, "one post, not a flood")
	})
}

func TestAReplayThatIsKilledLosesNothingAndHidesNothing(t *testing.T) {
	onEachBroker(t, func(s *site) {
		s.configure("")
		s.must(strings.Repeat("nonsense\n", 200), "send jobs --lines --id m")
		h := s.start()
		h.awaitMetric("dlq_depth", 200)
		replay := s.Command(s.patience(), strings.Fields("dlq replay jobs --all --rate 2/s")...)
		require.NoError(s, replay.Start())
		testkit.Eventually(s, "the replay to begin", func() bool {
			values, err := h.Metrics(s.Context())
			require.NoError(s, err)
			assert.Greater(s, values["queue_worker_dlq_depth"], 150.0)
			return values["queue_worker_messages_dlq_total"] > 202
		})
		require.NoError(s, replay.Process.Signal(os.Kill))
		require.Error(s, replay.Wait())
		h.drain()

		s.configure("", "payload: bytes")
		testkit.Eventually(s, "a second replay", func() bool { return s.try("", "dlq replay jobs --all").Status == 0 })
		ids := map[any]bool{}
		for _, id := range column(s.peek("jobs"), "id") {
			ids[id] = true
		}
		assert.Len(s, ids, 200)
	})
}

func TestRateAndBreakerThroughTheConfig(t *testing.T) {
	s := newSite(t)
	s.configure("", "rate: 200/s", "retry: {max: 1, delay: 1h}", "breaker: {window: 5, pause: 1h}")
	s.must(strings.Repeat(`{"Do":"retry"}`+"\n", 50), "send jobs --lines")
	h := s.start()
	h.awaitMetric("breaker_open", 1)
	assert.Equal(t, "breaker_open", s.query("status")[0]["state"])
	summary := s.lines(h.drain().Stdout)[0]
	assert.Less(t, summary["requeued"], 10.0)
	assert.Zero(t, summary["dead_lettered"])
}

func TestOneTraceFromTheProducerThroughRetriesToCallsAndOutput(t *testing.T) {
	const traceID, producer = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	s := newSite(t)
	var mu sync.Mutex
	var raw string
	traces, names, parents := map[string][]string{}, map[string]string{producer: "producer"}, map[string]string{}
	s.Env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + s.server(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var request collector.ExportTraceServiceRequest
		assert.NoError(t, proto.Unmarshal(body, &request))
		mu.Lock()
		defer mu.Unlock()
		raw += string(body)
		for _, span := range request.GetResourceSpans()[0].GetScopeSpans()[0].GetSpans() {
			trace, id := hex.EncodeToString(span.GetTraceId()), hex.EncodeToString(span.GetSpanId())
			traces[trace], names[id], parents[id] = append(traces[trace], id), span.GetName(), hex.EncodeToString(span.GetParentSpanId())
		}
	})}
	called := make(chan string, 10)
	api := s.server(func(_ http.ResponseWriter, r *http.Request) { called <- r.Header.Get("Traceparent") })
	s.configure("", "retry: {delay: 1ms}", "allow: {http: ['"+api+"']}")
	s.must(`{"Do":"retry","Until":2,"Call":"`+api+`/?key=hunter2"}`, "send jobs --id traced --header traceparent=00-"+traceID+"-"+producer+"-01")
	s.must(`{"Do":"retry","Until":2}`, "send jobs")
	s.must("", "run --until-empty")

	mu.Lock()
	defer mu.Unlock()
	var edges []string
	for _, id := range traces[traceID] {
		edges = append(edges, names[parents[id]]+" > "+names[id])
	}
	assert.ElementsMatch(t, []string{"producer > process jobs", "producer > process jobs", "process jobs > GET", "process jobs > GET", "process jobs > send done"}, edges)
	assert.Len(t, traces, 2, "a message with no trace gets one for all its attempts")
	assert.Contains(t, <-called, traceID)
	assert.Contains(t, s.must("", "queue peek done").Stdout, "traceparent: 00-"+traceID)
	assert.Contains(t, raw, "messaging.destination.name")
	assert.NotContains(t, raw, "hunter2")
}
