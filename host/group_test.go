package host

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/internal/testkit"
)

// waiter returns a module that makes one key-value call, which lasts as long as the store likes.
func waiter(t *testing.T) []byte {
	return reactor(t, `(import "wasmworker_v1" "kv_get" (func $get (param i32 i32) (result i32)))`, `(drop (call $get (i32.const 0) (i32.const 1)))`)
}

// A turnstile is a store whose calls wait until they are let through.
type turnstile struct {
	KV
	arrived, let chan struct{}
}

func (s *turnstile) Get(context.Context, string) ([]byte, error) {
	s.arrived <- struct{}{}
	<-s.let
	return nil, nil
}

func TestHowManyMessagesAreAdmitted(t *testing.T) {
	const messages = 12
	for name, c := range map[string]struct {
		limits Limits
		host   int64
		want   int
	}{
		"a group's concurrency": {limits: Limits{Concurrency: 3}, want: 3},
		"a group's memory":      {limits: Limits{Memory: 5 << 19}, want: 2},
		"a host's memory, of which a waiting handler counts only what it has": {host: 2 << 20, want: messages},
		"a host's memory, when what waiting handlers have leaves no room":     {host: 1<<20 + 4*wasmPage, want: 5},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRuntime(t, Options{Memory: c.host})
			group, store := r.NewGroup(), &turnstile{arrived: make(chan struct{}, messages), let: make(chan struct{})}
			group.SetLimits(c.limits)
			if c.host > 0 {
				group = nil
			}
			m := loadInto(t, r, waiter(t), Settings{Group: group, KV: store, Memory: 1 << 20})
			var running sync.WaitGroup
			for range messages {
				running.Go(func() { assert.Equal(t, abi.Ack, handle(t, m, "").Verdict) })
			}
			for range c.want {
				testkit.Receive(t, "a call", store.arrived)
			}
			if c.want < messages {
				impatient, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
				defer cancel()
				_, err := m.Handle(impatient, &abi.Message{})
				require.ErrorIs(t, err, context.DeadlineExceeded)
				assert.Empty(t, store.arrived)
			}
			close(store.let)
			running.Wait()
		})
	}
}

func TestAModuleWhoseLimitIsAboveTheHostsIsRefused(t *testing.T) {
	_, err := newRuntime(t, Options{Memory: 1 << 20}).Load(t.Context(), waiter(t), Settings{Memory: 2 << 20})
	assert.ErrorContains(t, err, "max_memory")
}

func TestACappedGroupRestsAndThatIsNoTimeout(t *testing.T) {
	r := newRuntime(t, Options{})
	group := r.NewGroup()
	group.SetLimits(Limits{CPU: 0.1})
	m := loadInto(t, r, reactor(t, "", `(loop $again (br $again))`), Settings{Group: group, Timeout: 40 * time.Millisecond})
	began := time.Now()
	first := handle(t, m, "")
	handle(t, m, "")
	assert.Equal(t, abi.ReasonTimeout, first.Reason)
	assert.GreaterOrEqual(t, first.CPU, 40*time.Millisecond)
	assert.GreaterOrEqual(t, time.Since(began), 400*time.Millisecond-cpuBurst)
}

func TestOutputCanBeBoundedLower(t *testing.T) {
	writer := reactor(t, `(import "wasmworker_v1" "write" (func $write (param i32 i32)))`, `(call $write (i32.const 0) (local.get $len))`)
	m := load(t, writer, Settings{Output: 4})
	assert.Equal(t, abi.Ack, handle(t, m, "four").Verdict)
	assert.Equal(t, abi.ReasonOutputLimit, handle(t, m, "five!").Reason)
}

func TestAGuardedClientFollowsNoRedirectOffItsList(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("it was reached") }))
	defer other.Close()
	allowed := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusFound))
	defer allowed.Close()
	client, err := NewHTTPClient([]string{allowed.URL}, nil)
	require.NoError(t, err)
	_, err = client.Get(allowed.URL) //nolint:bodyclose // there is none with an error
	assert.ErrorContains(t, err, "allow.http")
}

func TestEverySpellingOfAnOriginSharesItsConnections(t *testing.T) {
	var connections atomic.Int64
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	client, err := NewHTTPClient([]string{server.URL}, nil)
	require.NoError(t, err)
	for zeros := range 5 {
		response, err := client.Get(strings.Replace(server.URL, "1:", "1:"+strings.Repeat("0", zeros), 1))
		require.NoError(t, err)
		response.Body.Close()
	}
	assert.EqualValues(t, 1, connections.Load())
}

func TestSecretsAreBoundedSoThatMaskingThemIs(t *testing.T) {
	for _, value := range []string{strings.Repeat("x", maxSecretBytes+1), strings.Repeat("x\n", maxSecretLines+1)} {
		_, err := newRuntime(t, Options{}).Load(t.Context(), waiter(t), Settings{Secrets: map[string]string{"A": value}})
		assert.ErrorContains(t, err, "secrets:")
	}
}

func TestALargeInstanceThatCannotShareASnapshotKeepsNoneOfItsOwn(t *testing.T) {
	m := load(t, testkit.Wat(t, `(module (memory (export "memory") 512) (data $d "x")
		(func (export "_initialize") (data.drop $d))
		(func (export "wasmworker_handle_v1") (param i32) (result i32) (data.drop $d) (i32.const 1)))`), Settings{})
	in, err := m.newInstance(nil)
	require.NoError(t, err)
	defer in.close()
	result, err := in.handle(t.Context(), &abi.Message{})
	require.NoError(t, err)
	assert.Equal(t, abi.Ack, result.Verdict)
	assert.Nil(t, in.origin)
}

func TestWhatAGroupKeepsBetweenMessagesIsBounded(t *testing.T) {
	r := newRuntime(t, Options{})
	group := r.NewGroup()
	group.SetLimits(Limits{Memory: 64 << 20})
	require.EqualValues(t, LeastKept, group.snapshots.most.Load())
	group.snapshots.most.Store(5 << 20)
	group.idle.most.Store(3 << 20)
	wasm := testkit.Wat(t, `(module (memory (export "memory") 32)
		(func (export "_initialize") (memory.fill (i32.const 0) (i32.const 1) (i32.const 0x200000)))
		(func (export "wasmworker_handle_v1") (param i32) (result i32) (memory.fill (i32.const 0) (i32.const 2) (i32.const 0x200000)) (i32.const 1)))`)
	first, second := loadInto(t, r, wasm, Settings{Group: group}), loadInto(t, r, wasm, Settings{Group: group})
	_, err := r.Load(t.Context(), wasm, Settings{Group: group})
	assert.ErrorContains(t, err, "past 5")

	for _, m := range []*Module{first, second, first, second} {
		assert.Equal(t, abi.Ack, handle(t, m, "").Verdict)
	}
	assert.Equal(t, 1, len(first.pool.idle)+len(second.pool.idle), "there is room for one idle instance")

	require.NoError(t, errors.Join(first.Close(), second.Close()))
	assert.Zero(t, group.snapshots.used.Load()+group.idle.used.Load())
}
