package host

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/internal/testkit"
)

// signalling makes a handler that logs, and then goes on to its body. It may call $sleep.
func signalling(t *testing.T, body string) []byte {
	return reactor(t, `(import "wasmworker_v1" "log" (func $log (param i32 i32 i32)))
		(import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
		(func $sleep (param $ns i64) (i32.store (i32.const 16) (i32.const 1)) (i64.store (i32.const 24) (local.get $ns))
			(drop (call $poll (i32.const 0) (i32.const 64) (i32.const 1) (i32.const 128))))`,
		`(call $log (i32.const 1) (i32.const 0) (i32.const 1))`+body)
}

func TestCancellingStopsAHandler(t *testing.T) {
	for _, body := range []string{`(loop (br_if 0 (local.get $len)))`, `(if (local.get $len) (then (call $sleep (i64.const -1))))`} {
		ctx, cancel := context.WithCancelCause(t.Context())
		drained := errors.New("drained")
		m := load(t, signalling(t, body), Settings{Timeout: time.Hour, Logger: onLog(func() {
			time.AfterFunc(5*time.Millisecond, func() { cancel(drained) })
		})})
		for range 2 { // The second finds ctx ended already.
			_, err := m.Handle(ctx, &abi.Message{Payload: []byte("x")})
			assert.ErrorIs(t, err, drained)
		}
		assert.Equal(t, abi.Ack, handle(t, m, "").Verdict)
	}
}

func TestCollectorIsNotHeldUp(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	m := load(t, signalling(t, `(loop (br 0))`), Settings{Timeout: time.Hour, Logger: onLog(func() {
		time.AfterFunc(5*time.Millisecond, func() {
			runtime.GC()
			cancel()
		})
	})})
	_, err := m.Handle(ctx, &abi.Message{})
	assert.ErrorIs(t, err, context.Canceled)
}

// TestWaitingDoesNotCount has handlers take turns in one slot. Each must get its whole timeout, so
// together they cannot be done before the sum.
func TestWaitingDoesNotCount(t *testing.T) {
	const handlers, timeout = 4, 100 * time.Millisecond
	m := loadInto(t, newRuntime(t, Options{Slots: 1}), fixture(t, "untrusted", "spin.wat"), Settings{Timeout: timeout})
	start := time.Now()
	var running sync.WaitGroup
	for range handlers {
		running.Go(func() {
			result, err := m.Handle(t.Context(), &abi.Message{})
			assert.NoError(t, err)
			assert.Equal(t, abi.ReasonTimeout, result.Reason)
			assert.GreaterOrEqual(t, result.CPU, timeout)
			assert.Zero(t, result.Blocked)
		})
	}
	running.Wait()
	assert.Greater(t, time.Since(start), 2*timeout)
}

func TestSleepIsNotCPU(t *testing.T) {
	m, start := load(t, signalling(t, `(call $sleep (i64.const 50_000_000))`), Settings{}), time.Now()
	result := handle(t, m, "")
	assert.Equal(t, abi.Ack, result.Verdict)
	assert.LessOrEqual(t, result.CPU, time.Since(start)-50*time.Millisecond)
	assert.GreaterOrEqual(t, result.Blocked, 50*time.Millisecond)
}

func TestHonestHandlerRunsBesideSpinners(t *testing.T) {
	const spinners = 8
	r := newRuntime(t, Options{Slots: 1})
	var started, running sync.WaitGroup
	started.Add(spinners)
	spinner := loadInto(t, r, signalling(t, `(loop (br 0))`), Settings{Timeout: time.Hour, Logger: onLog(started.Done)})
	ctx, cancel := context.WithCancel(t.Context())
	for range spinners {
		running.Go(func() {
			_, err := spinner.Handle(ctx, &abi.Message{})
			assert.ErrorIs(t, err, context.Canceled)
		})
	}
	started.Wait()
	honest := loadInto(t, r, reactor(t, "", `(loop (br_if 0 (i32.lt_u (local.tee $len (i32.add (local.get $len) (i32.const 1))) (i32.const 5000000))))`), Settings{})
	for range 10 {
		assert.Equal(t, abi.Ack, handle(t, honest, "").Verdict)
	}
	cancel()
	running.Wait()
}

func TestWaitingHandlerHoldsNoSlot(t *testing.T) {
	// It works for long enough to need the slot, and then sleeps for ever if it has a payload.
	const work = `(i32.store (i32.const 200) (i32.const 3000000))
		(loop (i32.store (i32.const 200) (i32.sub (i32.load (i32.const 200)) (i32.const 1))) (br_if 0 (i32.load (i32.const 200))))`
	logs := make(chan struct{}, 4)
	m := loadInto(t, newRuntime(t, Options{Slots: 1}), signalling(t, work+`(call $log (i32.const 1) (i32.const 0) (i32.const 1))
		(if (local.get $len) (then (call $sleep (i64.const -1))))`), Settings{Timeout: time.Hour, Logger: onLog(func() { logs <- struct{}{} })})
	go func() { _, _ = m.Handle(t.Context(), &abi.Message{Payload: []byte("sleep")}) }()
	<-logs
	<-logs
	assert.Equal(t, abi.Ack, handle(t, m, "").Verdict)
}

func TestCloseWaitsForMessages(t *testing.T) {
	running, release := make(chan struct{}), make(chan struct{})
	r := newRuntime(t, Options{})
	m := loadInto(t, r, signalling(t, `(i32.store (i32.const 0) (i32.const 1))`), Settings{Logger: onLog(sync.OnceFunc(func() {
		close(running)
		<-release
	}))})
	verdict, closed := make(chan abi.Verdict), make(chan error)
	go func() {
		result, _ := m.Handle(t.Context(), &abi.Message{})
		verdict <- result.Verdict
	}()
	<-running
	go func() { closed <- r.Close() }()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	require.Eventually(t, func() bool {
		_, err := m.Handle(ended, &abi.Message{})
		return errors.Is(err, ErrClosed)
	}, time.Minute, time.Millisecond)
	select {
	case <-closed:
		t.Fatal("Close returned while a message ran")
	case release <- struct{}{}:
	}
	assert.Equal(t, abi.Ack, <-verdict)
	assert.NoError(t, <-closed)
	_, err := r.Load(t.Context(), nil, Settings{})
	assert.ErrorIs(t, err, ErrClosed)
}

// TestCrashesLeakNothing is a short round of the measure "crashes" of bench/sandbox, with loads too.
func TestCrashesLeakNothing(t *testing.T) {
	if runtime.GOOS != "linux" {
		testkit.Skip(t, "the footprint is read from /proc")
	}
	r := newRuntime(t, Options{})
	type kind struct {
		module *Module
		every  int
	}
	var kinds []kind
	for name, every := range map[string]int{
		"bad-pointer": 1, "divide": 1, "exit": 1, "remember-table": 1, "remember-full-memory": 1, "spin": 1, "sleep": 10,
		"spin-references": 10, "grow-memory": 20, "grow-tables": 100, "recurse-deep": 100, "flood-output": 100,
	} {
		settings := Settings{Memory: 1 << 20}
		if strings.HasPrefix(name, "s") {
			settings.Timeout = 100 * time.Microsecond
		}
		kinds = append(kinds, kind{loadInto(t, r, fixture(t, "untrusted", name+".wat"), settings), every})
	}
	reloaded, files := fixture(t, "calls.wat"), map[string]string{"/": t.TempDir()}
	after := func(rounds int) testkit.Footprint {
		for round := range rounds {
			for _, k := range kinds {
				if round%k.every == 0 {
					handle(t, k.module, "x")
				}
			}
			if round%10 == 0 {
				require.NoError(t, loadInto(t, r, reloaded, Settings{Files: files}).Close())
			}
		}
		footprint, err := testkit.MeasureFootprint()
		require.NoError(t, err)
		return footprint
	}
	first, last := after(50), after(700)
	assert.LessOrEqual(t, last.Descriptors, first.Descriptors)
	assert.LessOrEqual(t, last.Goroutines, first.Goroutines)
	assert.LessOrEqual(t, last.Mappings, first.Mappings+40, "Go's own heap takes a few")
	assert.LessOrEqual(t, last.Heap, first.Heap+256<<10)
}
