package host

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/host/internal/egress"
)

func TestDeniedCallsNameTheSetting(t *testing.T) {
	m := load(t, fixture(t, "calls.wat"), Settings{})
	for setting, calls := range map[string][]call{
		"allow.http":    {{function: callHTTP, first: fieldList(":url", "https://api.test/")}},
		"allow.publish": {{function: callPublish, first: fieldList(":queue", "q")}},
		"allow.kv":      {{function: callGet, first: "k"}, {function: callSet, first: "k"}, {function: callAdd, first: "k"}, {function: callDelete, first: "k"}},
	} {
		for _, c := range calls {
			got := c.on(t, m)
			assert.Equal(t, abi.StatusDenied, got.status)
			assert.Contains(t, got.reply, setting)
		}
	}
	assert.Empty(t, call{function: callRetryAfter}.on(t, m).reply, "the next message sees no reply")
}

func TestCapabilitiesAreDeniedWhileInitialising(t *testing.T) {
	store := &memoryKV{}
	load(t, reactor(t, `(import "wasmworker_v1" "kv_set" (func $set (param i32 i32 i32 i32 i64) (result i32)))
		(func (export "_initialize")
			(if (i32.ne (call $set (i32.const 0) (i32.const 1) (i32.const 0) (i32.const 1) (i64.const 0)) (i32.const -1)) (then unreachable)))`, ""),
		Settings{KV: store})
	assert.Empty(t, store.values)
}

// A memoryKV fails on the key "broken", and waits for the context on the key "slow".
type memoryKV struct {
	values map[string][]byte
	ttl    time.Duration
}

func (kv *memoryKV) Get(ctx context.Context, key string) ([]byte, error) {
	switch key {
	case "broken":
		return nil, errors.New("the store is down")
	case "slow":
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return kv.values[key], nil
}

func (kv *memoryKV) Set(_ context.Context, key string, value []byte, ttl time.Duration) error {
	if kv.values == nil {
		kv.values = map[string][]byte{}
	}
	kv.values[key], kv.ttl = value, ttl
	return nil
}

func (kv *memoryKV) Swap(ctx context.Context, key string, _, value []byte, ttl time.Duration) (bool, []byte, error) {
	if current := kv.values[key]; current != nil {
		return false, current, nil
	}
	return true, nil, kv.Set(ctx, key, value, ttl)
}

func TestKV(t *testing.T) {
	store := &memoryKV{}
	m := load(t, fixture(t, "calls.wat"), Settings{KV: store})
	for i, step := range []struct {
		call   call
		status int32
		reply  string
	}{
		{call{function: callGet, first: "k"}, 0, ""},
		{call{function: callAdd, first: "k", second: "one"}, 1, ""},
		{call{function: callAdd, first: "k", second: "two"}, 0, ""},
		{call{function: callGet, first: "k"}, 1, "one"},
		{call{function: callSet, first: "k"}, 0, ""},
		{call{function: callGet, first: "k"}, 1, ""},
		{call{function: callDelete, first: "k"}, 0, ""},
		{call{function: callGet, first: "k"}, 0, ""},
		{call{function: callGet, first: "broken"}, abi.StatusFailed, "the store is down"},
		{call{function: callGet}, abi.StatusInvalid, "the key is empty"},
		{call{function: callSet, first: "k", long: -1}, abi.StatusInvalid, "the time to live is negative"},
		{call{function: callGet, first: strings.Repeat("k", maxKey+1)}, abi.StatusTooLarge, "the key is longer than 512 bytes"},
		{call{function: callSet, first: "k", second: strings.Repeat("v", maxValue+1)}, abi.StatusTooLarge, "the value is longer than 512KiB"},
		{call{function: callSet, first: "k", second: strings.Repeat("v", maxValue), times: 33}, abi.StatusTooLarge, "a message may store 16MiB"},
		{call{function: callGet, first: "x", times: maxCalls + 1}, abi.StatusTooLarge, "a message may make 10000 HTTP and key-value calls"},
		{call{function: callSet, first: "k", long: 2500}, 0, ""},
	} {
		got := step.call.on(t, m)
		assert.Equal(t, step.status, got.status, "step %d", i)
		assert.Equal(t, step.reply, got.reply, "step %d", i)
	}
	assert.Equal(t, 2500*time.Millisecond, store.ttl)

	hurried := load(t, fixture(t, "calls.wat"), Settings{KV: store, Timeout: 20 * time.Millisecond})
	assert.Equal(t, abi.ReasonTimeout, handle(t, hurried, call{function: callGet, first: "slow"}.payload()).Reason)
}

func TestPublish(t *testing.T) {
	m := load(t, fixture(t, "calls.wat"), Settings{AllowPublish: []string{"q", "events", ""}})
	publish := func(pairs ...string) call {
		return call{function: callPublish, first: fieldList(pairs...), second: "body"}
	}

	full := publish(":exchange", "events", ":routing-key", "a.b", ":correlation-id", "c", ":content-type", "text/plain",
		":priority", "7", ":delay-ms", "1500", "tenant", "t")
	assert.Equal(t, []abi.Publication{{
		Exchange: "events", RoutingKey: "a.b", CorrelationID: "c", ContentType: "text/plain", Priority: 7,
		Delay: 1500 * time.Millisecond, Headers: []abi.Field{{Name: "tenant", Value: "t"}}, Body: []byte("body"),
	}}, full.on(t, m).result.Published)

	full.verdict = abi.Retry
	assert.Empty(t, handle(t, m, full.payload()).Published, "only an ack publishes")

	for status, calls := range map[int32][]call{
		abi.StatusDenied: {publish(":queue", "other"), publish(":exchange", "other"), publish(":queue", "q", ":queue", "other")},
		abi.StatusInvalid: {
			publish(), publish(":exchange", "", ":routing-key", "other"), publish(":queue", "q", ":exchange", "other"),
			publish(":queue", "q", ":routing-key", "other"), publish(":queue", "q", "BCC", "other"),
			publish(":queue", "q", "Nats-Msg-Id", "1"), publish(":queue", "q", "Wasmworker-Reason", "1"),
			publish(":queue", "q", "a\r\nb", "1"), publish(":queue", "q", ":unknown", "1"),
			publish(":queue", "q", ":priority", "256"), publish(":queue", "q", ":delay-ms", "-1"),
			{function: callPublish, first: "\xff\xff\xff\xff"},
		},
		abi.StatusTooLarge: {
			publish(":exchange", "events", ":routing-key", strings.Repeat("k", 256)),
			publish(":queue", "q", "big", strings.Repeat("v", maxFields)),
		},
	} {
		for _, c := range calls {
			got := c.on(t, m)
			assert.Equal(t, status, got.status, "%.80q: %s", c.first, got.reply)
			assert.Empty(t, got.result.Published)
		}
	}

	flood := publish(":queue", "q")
	flood.times = 2 * maxPublications
	assert.Len(t, flood.on(t, m).result.Published, maxPublications)
	flood.second = strings.Repeat("b", 1<<20)
	got := flood.on(t, m)
	assert.Equal(t, abi.StatusTooLarge, got.status)
	assert.Len(t, got.result.Published, 15)
}

// serve starts a server with a private CA, and returns a module for which https://example.com leads
// to it. Nothing else can be dialled.
func serve(t *testing.T, timeout time.Duration, handler http.HandlerFunc) *Module {
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	return reaching(t, server, Settings{Timeout: timeout, AllowHTTP: []string{"https://example.com", "127.0.0.1/32"}, HTTPRoots: roots})
}

// reaching returns a module for which every name leads to one server.
func reaching(t *testing.T, server *httptest.Server, settings Settings) *Module {
	r := newRuntime(t, Options{Slots: 1})
	r.network = egress.Network{
		Resolve: func(context.Context, string, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
		},
		Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
		},
	}
	return loadInto(t, r, fixture(t, "calls.wat"), settings)
}

func get(path string) call {
	return call{function: callHTTP, first: fieldList(":url", "https://example.com"+path)}
}

func TestHTTP(t *testing.T) {
	m := serve(t, 0, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/huge":
			_, _ = w.Write(make([]byte, egress.MaxBody+1))
		case "/broken":
			panic(http.ErrAbortHandler)
		default:
			body, _ := io.ReadAll(r.Body)
			w.Header().Set("X-Seen", r.Header.Get("X-Sent"))
			w.WriteHeader(http.StatusCreated)
			fmt.Fprintf(w, "%s %s %s", r.Method, r.URL, body)
		}
	})
	got := call{function: callHTTP, first: fieldList(":method", "PUT", ":url", "https://example.com/a?b", "x-sent", "1"), second: "body"}.on(t, m)
	assert.EqualValues(t, http.StatusCreated, got.status)
	assert.Equal(t, "PUT /a?b body", got.reply)
	assert.Contains(t, got.headers, abi.Field{Name: "x-seen", Value: "1"})

	assert.Equal(t, abi.StatusTooLarge, get("/huge").on(t, m).status)
	assert.Equal(t, abi.StatusFailed, get("/broken").on(t, m).status)
	assert.Equal(t, abi.StatusInvalid, call{function: callHTTP}.on(t, m).status)
	upload := get("/")
	upload.second = strings.Repeat("b", maxRequestBody+1)
	assert.Equal(t, abi.StatusTooLarge, upload.on(t, m).status)
}

func TestHTTPEndsAtTheDeadline(t *testing.T) {
	m := serve(t, 200*time.Millisecond, func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	assert.Equal(t, abi.ReasonTimeout, handle(t, m, get("/").payload()).Reason)
}

// TestManyWaitAtOnce has a server that answers only when all have asked. It has no TLS: so many handshakes
// at once can outlast the patience of either side.
func TestManyWaitAtOnce(t *testing.T) {
	const concurrency = 500
	var asked, handlers sync.WaitGroup
	asked.Add(concurrency)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		asked.Done()
		asked.Wait()
	}))
	t.Cleanup(server.Close)
	m := reaching(t, server, Settings{Timeout: time.Minute, AllowHTTP: []string{server.URL}})
	request := call{function: callHTTP, first: fieldList(":url", server.URL)}
	for range concurrency {
		handlers.Go(func() {
			result, err := m.Handle(t.Context(), &abi.Message{Payload: []byte(request.payload())})
			if assert.NoError(t, err) && assert.Equal(t, abi.Ack, result.Verdict, result.Description) {
				assert.EqualValues(t, http.StatusOK, result.Output[0], "%s", result.Output)
			}
		})
	}
	handlers.Wait()

	require.Len(t, m.pool.idle, concurrency)
	m.pool.trim()
	call{function: callRetryAfter}.on(t, m)
	m.pool.trim()
	assert.Len(t, m.pool.idle, 1, "only the instance that was used is kept")
	m.pool.trim()
	assert.Empty(t, m.pool.idle)
	call{function: callRetryAfter}.on(t, m)
}
