package host

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/abi"
)

// The functions that testdata/calls.wat can call.
const (
	callExplain = iota
	callRetryAfter
	callLog
	callHTTP
	callPublish
	callGet
	callSet
	callAdd
	callDelete
	callStream
)

// A call is a payload for testdata/calls.wat. It makes one call and acknowledges, unless it says otherwise.
type call struct {
	function      uint32
	first, second string
	long          int64
	times         uint32
	verdict       abi.Verdict
	trap          bool
}

func (c call) payload() string {
	const data = 36
	verdict := uint32(cmp.Or(c.verdict, abi.Ack))
	if c.trap {
		verdict = 0
	}
	first, second := uint32(len(c.first)), uint32(len(c.second))
	head, _ := binary.Append(nil, binary.LittleEndian, []uint32{verdict, max(c.times, 1), c.function, data, first, data + first, second})
	return string(binary.LittleEndian.AppendUint64(head, uint64(c.long))) + c.first + c.second
}

// An answer is what the last call gave.
type answer struct {
	status  int32
	reply   string
	headers []abi.Field
	result  abi.Result
}

func (c call) on(t *testing.T, m *Module) answer {
	t.Helper()
	result := handle(t, m, c.payload())
	require.Equal(t, abi.Ack, result.Verdict, result.Description)
	out := result.Output
	end := 8 + binary.LittleEndian.Uint32(out[4:])
	headers, err := abi.ParseFields(out[8:end])
	require.NoError(t, err)
	return answer{int32(binary.LittleEndian.Uint32(out)), string(out[end:]), headers, result}
}

func fieldList(pairs ...string) string {
	var list []byte
	for i := 0; i < len(pairs); i += 2 {
		list = abi.AppendFields(list, abi.Field{Name: pairs[i], Value: pairs[i+1]})
	}
	return string(list)
}

func TestParts(t *testing.T) {
	// It reads the part that the payload's length names, into 3 bytes and then whole, and writes both.
	m := load(t, reactor(t, `(import "wasmworker_v1" "read" (func $read (param i32 i32 i32) (result i32)))
		(import "wasmworker_v1" "write" (func $write (param i32 i32)))
		(func (export "_initialize") (if (call $read (i32.const 7) (i32.const 0) (i32.const 8)) (then unreachable)))`,
		`(if (i32.eq (call $read (local.get $len) (i32.const 0) (i32.const 3)) (i32.const -1)) (then (return (i32.const 4))))
		(call $write (i32.const 0) (i32.const 4))
		(call $write (i32.const 0) (call $read (local.get $len) (i32.const 0) (i32.const 1000)))`), Settings{Timeout: time.Hour})
	message := abi.Message{
		ID: "the id", CorrelationID: "correlation", TraceID: "trace", Queue: "queue", Exchange: "exchange", RoutingKey: "a.key",
		ContentType: "text/plain", Attempt: 2, EnqueuedAt: time.UnixMilli(1234), Headers: []abi.Field{{Name: "a", Value: "b"}},
	}
	read := func(part abi.Part) abi.Result {
		message.Payload = make([]byte, part)
		result, err := m.Handle(t.Context(), &message)
		require.NoError(t, err)
		return result
	}
	number := func(n uint64) string { return string(binary.LittleEndian.AppendUint64(nil, n)) }
	for part, want := range map[abi.Part]string{
		abi.PartID: "the id", abi.PartCorrelationID: "correlation", abi.PartTraceID: "trace", abi.PartQueue: "queue",
		abi.PartAttempt: number(2), abi.PartEnqueuedAt: number(1234), abi.PartHeaders: fieldList("a", "b"),
		abi.PartExchange: "exchange", abi.PartRoutingKey: "a.key", abi.PartContentType: "text/plain",
	} {
		assert.Equal(t, want[:3]+"\x00"+want, string(read(part).Output), "part %d", part)
	}
	deadline := time.UnixMilli(int64(binary.LittleEndian.Uint64(read(abi.PartDeadline).Output[4:])))
	assert.WithinDuration(t, time.Now().Add(time.Hour), deadline, time.Minute)
	message.EnqueuedAt = time.Time{}
	assert.Equal(t, number(0), string(read(abi.PartEnqueuedAt).Output[4:]))
	assert.Equal(t, abi.Drop, read(14).Verdict, "an unknown part")
}

func TestVerdicts(t *testing.T) {
	m := load(t, fixture(t, "calls.wat"), Settings{})
	for _, c := range []struct {
		call call
		want abi.Result
	}{
		{call{function: callExplain, first: "Busy", second: "later", verdict: abi.Retry}, abi.Result{Verdict: abi.Retry, Reason: "Busy", Description: "later"}},
		{call{function: callExplain, verdict: abi.DeadLetter}, abi.Result{Verdict: abi.DeadLetter, Reason: abi.ReasonRejected}},
		{call{function: callExplain, first: "a\r\nb", second: "\x1b[2J\xffc\nd", verdict: abi.Drop}, abi.Result{Verdict: abi.Drop, Reason: "a b", Description: " [2J?c\nd"}},
		{
			call{function: callExplain, first: strings.Repeat("r", 1000), second: strings.Repeat("d", 100_000), verdict: abi.Drop},
			abi.Result{Verdict: abi.Drop, Reason: strings.Repeat("r", maxReason), Description: strings.Repeat("d", maxDescription)},
		},
		{call{function: callRetryAfter, long: 1500, verdict: abi.Retry}, abi.Result{Verdict: abi.Retry, RetryAfter: 1500 * time.Millisecond}},
		{call{function: callRetryAfter, long: -5, verdict: abi.Retry}, abi.Result{Verdict: abi.Retry}},
		{call{function: callRetryAfter, long: math.MaxInt64, verdict: abi.Retry}, abi.Result{Verdict: abi.Retry, RetryAfter: time.Duration(math.MaxInt64).Truncate(time.Millisecond)}},
		{
			call{function: callExplain, first: "Mine", second: "panic: no", trap: true},
			abi.Result{Reason: abi.ReasonTrap, Description: "panic: no\nit trapped: unreachable", Stack: "handle"},
		},
		{
			call{function: callStream, long: stderr, first: "oh ", second: "no\n", trap: true},
			abi.Result{Reason: abi.ReasonTrap, Description: "oh no\nit trapped: unreachable", Stack: "handle"},
		},
	} {
		got := handle(t, m, c.call.payload())
		got.Module, got.CPU, got.Memory = "", 0, 0
		assert.Equal(t, c.want, got)
	}
}

func TestStacks(t *testing.T) {
	const functions = `(import "wasmworker_v1" "write" (func $write (param i32 i32)))
		(func $outer (param i32) (call 2 (local.get 0))) (func (param i32) (call $inner (local.get 0)))
		(func $inner (param i32)
			(block (block (block (block (br_table 0 1 2 3 (local.get 0))) (loop (br 0))) (call $write (i32.const -1) (i32.const 1)))
				(memory.fill (i32.const -1) (i32.const 0) (local.get 0)))
			(call $inner (local.get 0)))`
	wasm := reactor(t, functions, `(call $outer (local.get $len))`)
	const stack = "inner\nfunction 2\nouter\nhandle"
	assert.Equal(t, stack, handle(t, load(t, wasm, Settings{Timeout: 100 * time.Millisecond}), "").Stack, "timeout")
	m := load(t, wasm, Settings{})
	assert.Equal(t, stack, handle(t, m, "1").Stack, "bad pointer")
	assert.Equal(t, stack, handle(t, m, "22").Stack, "trap in a bulk operation")
	// wazero's own ceiling gives no stack.
	overflow := handle(t, m, "333")
	assert.Equal(t, abi.ReasonStackOverflow, overflow.Reason)
	assert.True(t, strings.HasPrefix(overflow.Stack, "inner\ninner\n"), overflow.Stack)
	assert.Nil(t, m.pool.idle[0].main.function, "the large stack is not kept")
}

func TestHonestRecursion(t *testing.T) {
	m := load(t, reactor(t, `(func $depth (param i32) (result i32)
		(if (result i32) (local.get 0) (then (i32.add (call $depth (i32.sub (local.get 0) (i32.const 1))) (local.get 0))) (else (i32.const 0))))`,
		`(drop (call $depth (i32.const 40000)))`), Settings{})
	for range 2 {
		assert.Equal(t, abi.Ack, handle(t, m, "").Verdict)
	}
}

func TestResultOwnsItsBytes(t *testing.T) {
	m := load(t, reactor(t, `(import "wasmworker_v1" "read" (func $read (param i32 i32 i32) (result i32)))
		(import "wasmworker_v1" "write" (func $write (param i32 i32)))`,
		`(call $write (i32.const 0) (call $read (i32.const 0) (i32.const 0) (local.get $len)))`), Settings{})
	first := handle(t, m, "first")
	handle(t, m, "other")
	require.NoError(t, m.Close())
	assert.Equal(t, "first", string(first.Output))
}

func TestLargeOutputIsWholeHoweverItIsWritten(t *testing.T) {
	payload := make([]byte, 3*mostPart+5)
	_, _ = rand.NewChaCha8([32]byte{}).Read(payload)
	for _, step := range []int{1000, mostPart - 1, mostPart, mostPart + 1, len(payload)} {
		m := load(t, reactor(t, `(import "wasmworker_v1" "read" (func $read (param i32 i32 i32) (result i32)))
			(import "wasmworker_v1" "write" (func $write (param i32 i32)))
			(global $at (mut i32) (i32.const 0))`, fmt.Sprintf(`(drop (memory.grow (i32.const 64)))
			(drop (call $read (i32.const 0) (i32.const 0) (local.get $len)))
			(block $last (loop $next
				(br_if $last (i32.le_u (local.get $len) (i32.const %[1]d)))
				(call $write (global.get $at) (i32.const %[1]d))
				(global.set $at (i32.add (global.get $at) (i32.const %[1]d)))
				(local.set $len (i32.sub (local.get $len) (i32.const %[1]d)))
				(br $next)))
			(call $write (global.get $at) (local.get $len))`, step)), Settings{})
		assert.True(t, bytes.Equal(payload, handle(t, m, string(payload)).Output), "in steps of %d", step)
	}
}

func TestAFloodOfOutputTakesNoMoreMemoryThanItsLimit(t *testing.T) {
	m := load(t, fixture(t, "untrusted", "flood-output.wat"), Settings{})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	assert.Equal(t, abi.ReasonOutputLimit, handle(t, m, "").Reason)
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(maxOutput+4*mostPart))
}

func TestNoOpAllocatesNothing(t *testing.T) {
	m, ctx, message := load(t, fixture(t, "ack.wat"), Settings{}), t.Context(), &abi.Message{}
	assert.Zero(t, testing.AllocsPerRun(100, func() { _, _ = m.Handle(ctx, message) }))
}
