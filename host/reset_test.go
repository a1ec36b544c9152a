package host

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/internal/testkit"
)

// scribbler does what its payload lists, three numbers a step: it grows, fills, stores or reads. Its
// initialiser grows the memory to a size, and leaves data and holes.
const scribbler = `(module
	(import "wasmworker_v1" "read" (func $read (param i32 i32 i32) (result i32)))
	(memory (export "memory") 1) (data (i32.const 5000) "cleared by the initialiser") (data (i32.const 20000) "kept")
	(global $a (mut i32) (i32.const 1)) (global $b (mut i64) (i64.const 2)) (global $c (mut f64) (f64.const 3))
	(func (export "_initialize")
		(drop (memory.grow (i32.const %d)))
		(memory.fill (i32.const 4096) (i32.const 0) (i32.const 4096))
		(memory.fill (i32.shl (memory.size) (i32.const 15)) (i32.const 9) (i32.const 10000))
		(global.set $b (i64.const -7)))
	(func (export "wasmworker_handle_v1") (param $len i32) (result i32) (local $at i32) (local $n i32)
		(drop (call $read (i32.const 0) (i32.const 0) (local.get $len)))
		(loop $next
			(local.set $len (i32.sub (local.get $len) (i32.const 12)))
			(local.set $n (i32.load offset=8 (local.get $len)))
			(local.set $at (i32.add (i32.const 1024)
				(i32.rem_u (i32.load offset=4 (local.get $len)) (i32.sub (i32.shl (memory.size) (i32.const 16)) (i32.const 1024)))))
			(block $done (block (block (block (block (br_table 0 1 2 3 (i32.load (local.get $len))))
				(drop (memory.grow (i32.rem_u (local.get $n) (i32.const 40)))) (br $done))
				(memory.fill (local.get $at) (local.get $n) (local.get $n)) (br $done))
				(i32.store (local.get $at) (local.get $n)) (global.set $b (i64.load (local.get $at))) (br $done))
				(global.set $a (i32.load (local.get $at))) (global.set $c (f64.convert_i32_u (local.get $n))))
			(br_if $next (local.get $len)))
		(i32.const 1)))`

// TestResetEqualsNew compares an instance after each of many messages, some of which trap, with one
// that has only been initialised: every byte up to the memory limit, the size, and the globals.
func TestResetEqualsNew(t *testing.T) {
	const limit = 8 << 20
	for _, c := range []struct {
		pages    int
		portable bool
		reset    string
	}{{0, false, ResetCopy}, {40, false, ResetPages}, {40, true, ResetCopy}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			r := newRuntime(t, Options{})
			r.portable = c.portable
			m := loadInto(t, r, testkit.Wat(t, fmt.Sprintf(scribbler, c.pages)), Settings{Memory: limit})
			if m.Info().Reset != c.reset && runtime.GOOS != "linux" {
				testkit.Skip(t, "only Linux tells which pages were written")
			}
			require.Equal(t, c.reset, m.Info().Reset, m.Info().ResetWhy)
			fresh, err := m.newInstance(nil)
			require.NoError(t, err)
			defer fresh.close()
			require.NoError(t, fresh.initialise(t.Context()))
			same := func(in *instance) {
				require.Equal(t, fresh.wasm.Memory().Size(), in.wasm.Memory().Size())
				require.True(t, bytes.Equal(fresh.memory.Bytes(), in.memory.Bytes()))
				for i, g := range fresh.globals {
					require.Equal(t, g.Get(), in.globals[i].Get())
				}
			}

			random, reused := rand.New(rand.NewPCG(5, 6)), m.pool.idle[0]
			verdicts, zeros := map[abi.Verdict]int{}, make([]byte, limit)
			for round := range 150 {
				var steps []uint32
				for range 1 + random.IntN(20) {
					steps = append(steps, random.Uint32N(4), random.Uint32(), random.Uint32N(1<<random.IntN(19)))
				}
				if round%7 == 0 {
					steps[0], steps[2] = 1, 2*limit // The first step is done last, and this one traps.
				}
				payload, _ := binary.Append(nil, binary.LittleEndian, steps)
				verdicts[handle(t, m, string(payload)).Verdict]++
				require.Same(t, reused, m.pool.idle[0])
				same(reused)
				// Looking beyond the size maps pages, so most rounds leave them as the reset did.
				if size := len(fresh.memory.Bytes()); round%5 == 0 {
					require.True(t, reused.memory.Grow(limit))
					require.True(t, bytes.Equal(zeros[size:], reused.memory.Bytes()[size:]))
					require.True(t, reused.reset())
				}
			}
			assert.Positive(t, verdicts[abi.Ack])
			assert.Positive(t, verdicts[abi.Crash])

			cloned, err := m.newInstance(m.origin)
			require.NoError(t, err)
			defer cloned.close()
			same(cloned)
		})
	}
}

// TestRandomNumbersNeverRepeat runs a module that draws a seed while it initialises, and outputs it.
func TestRandomNumbersNeverRepeat(t *testing.T) {
	const draw = `(drop (call $random (i32.const 0) (i32.const 16)))`
	reseed := func(body string) string { return `(func (export "wasmworker_reseed_v1") (result i32) ` + body + `)` }
	for name, c := range map[string]struct {
		reseed, reset string
		inits         int
	}{
		"reseeds":                        {reseed(draw + `(i32.const 1)`), ResetCopy, 0},
		"has no reseed":                  {"", ResetInitialise, 3},
		"cannot reseed":                  {reseed(`(i32.const 0)`), ResetInitialise, 3},
		"reseeds only when it is loaded": {reseed(`(i32.eqz (call $read (i32.const 1) (i32.const 0) (i32.const 0)))`), ResetCopy, 3},
	} {
		inits := -1 // Loading is one.
		m := load(t, reactor(t, `(import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
			(import "wasmworker_v1" "read" (func $read (param i32 i32 i32) (result i32)))
			(import "wasmworker_v1" "write" (func $write (param i32 i32))) (import "wasmworker_v1" "log" (func $log (param i32 i32 i32)))
			(global $ready (mut i32) (i32.const 0))
			(func (export "_initialize") (if (global.get $ready) (then unreachable)) (global.set $ready (i32.const 1))
				(drop (memory.grow (i32.const 1))) (call $log (i32.const 1) (i32.const 0) (i32.const 1)) `+draw+`)`+c.reseed,
			`(call $write (i32.const 0) (i32.const 16))`), Settings{Logger: onLog(func() { inits++ })})
		assert.Equal(t, c.reset, m.Info().Reset, name)
		seen := map[string]bool{}
		for range 3 {
			seen[output(t, m, "")] = true
		}
		assert.Len(t, seen, 3, name)
		assert.Equal(t, c.inits, inits, name)
	}
}

func TestInitialiserThatChangesATable(t *testing.T) {
	m := load(t, reactor(t, `(table 1 funcref) (elem declare func $seven) (func $seven (result i32) (i32.const 7))
		(func $start (table.set 0 (i32.const 0) (ref.func $seven))) (start $start)`,
		`(drop (call_indirect (result i32) (i32.const 0))) (if (local.get $len) (then (table.set 0 (i32.const 0) (ref.null func))))`), Settings{})
	assert.Contains(t, m.Info().ResetWhy, "a snapshot of its own")
	first := m.pool.idle[0]
	assert.Equal(t, abi.Ack, handle(t, m, "").Verdict)
	assert.Same(t, first, m.pool.idle[0])
	for _, payload := range []string{"clear the table", "", ""} {
		assert.Equal(t, abi.Ack, handle(t, m, payload).Verdict)
	}
}

// TestFileOpenedWhileInitialising reads on from where the initialiser stopped, and then closes the file.
func TestFileOpenedWhileInitialising(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "f"), []byte("abcdef"), 0o600))
	const readTwo = `(drop (call $read (i32.const 4) (i32.const 8) (i32.const 1) (i32.const 20)))`
	m := load(t, reactor(t, `(import "wasi_snapshot_preview1" "path_open" (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
		(import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
		(import "wasi_snapshot_preview1" "fd_close" (func $close (param i32) (result i32)))
		(import "wasmworker_v1" "write" (func $write (param i32 i32)))
		(data (i32.const 0) "f") (data (i32.const 8) "\40\00\00\00\02")
		(func (export "_initialize")
			(drop (call $open (i32.const 3) (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 0) (i64.const 2) (i64.const 0) (i32.const 0) (i32.const 20)))`+readTwo+`)`,
		readTwo+`(call $write (i32.const 64) (i32.const 2)) (drop (call $close (i32.const 4)))`),
		Settings{Files: map[string]string{"/": dir}})
	assert.Equal(t, "cd", output(t, m, ""))
	assert.Equal(t, "cd", output(t, m, ""))
	m.pool.trim()
	m.pool.trim()
	assert.Equal(t, "cd", output(t, m, ""), "in a new instance")
}

func TestGoReactor(t *testing.T) {
	payload, err := os.ReadFile(testkit.Path("guests", "orders", "sample.json"))
	require.NoError(t, err)
	wasm := testkit.GoReactor(t, "./guests/orders")
	var outputs []string
	for _, portable := range []bool{false, true} {
		r := newRuntime(t, Options{CacheDir: cacheDir})
		r.portable = portable
		m := loadInto(t, r, wasm, Settings{})
		assert.NotEqual(t, ResetInitialise, m.Info().Reset, m.Info().ResetWhy)
		for range 20 {
			outputs = append(outputs, output(t, m, string(payload)))
			assert.Equal(t, abi.DeadLetter, handle(t, m, "[]").Verdict)
		}
	}
	assert.Contains(t, outputs[0], `"totalCents":`)
	assert.Len(t, slices.Compact(outputs), 1)
}
