package host

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/internal/testkit"
)

func TestLoadErrors(t *testing.T) {
	const memory, initialize = `(memory (export "memory") 1)`, `(func $setup (export "_initialize") `
	module := func(fields string) []byte { return testkit.Wat(t, "(module "+fields+")") }
	with := func(fields string) []byte { return reactor(t, fields, "") }
	good := with("")
	wrongType := []byte(string(good))
	wrongType[bytes.Index(good, []byte{0x41, 1, 0x0b})] = 0x42 // i64.const

	r := newRuntime(t, Options{})
	for want, wasm := range map[string][]byte{
		"is an empty file":                                   {},
		"is truncated; build":                                good[:len(good)-3],
		"is truncated":                                       good[:5],
		"assemble it with wat2wasm":                          []byte("\n;; text\n(module)"),
		"WASI 0.2 component, not a core":                     []byte("\x00asm\x0d\x00\x01\x00"),
		"a native program":                                   []byte("\x7fELF\x02\x01\x01\x00"),
		"is not a WebAssembly module":                        []byte("<html>404</html>"),
		"is not valid WebAssembly 2.0":                       wrongType,
		"larger than the limit of 128MiB":                    make([]byte, MaxModuleSize+1),
		"-buildmode=c-shared; Rust":                          with(`(func (export "_start"))`),
		"a browser (GOOS=js)":                                with(`(import "gojs" "runtime.wasmExit" (func (param i32)))`),
		"a browser (wasm-bindgen)":                           with(`(import "./a_bg.js" "other" (func)) (import "./a_bg.js" "__wbindgen_throw" (func))`),
		"a browser (Emscripten)":                             with(`(import "env" "emscripten_resize_heap" (func))`),
		"AssemblyScript":                                     with(`(import "env" "abort" (func))`),
		"part of a WASI 0.2 component":                       with(`(import "wasi:cli/stdout@0.2.0" "get-stdout" (func))`),
		`newer ABI than v1 (it uses "wasmworker_v2.read")`:   with(`(import "wasmworker_v2" "read" (func))`),
		`newer ABI than v1 (it uses "wasmworker_handle_v2")`: module(memory + `(func (export "wasmworker_handle_v2"))`),
		`"wasmworker_v1.teleport", which this host does not`: with(`(import "wasmworker_v1" "teleport" (func))`),
		`"env.a\nb", which the host does not provide`:        with(`(import "env" "a\0ab" (func))`),
		`imports the global "env.base"`:                      with(`(import "env" "base" (global i32))`),
		"with the signature (i64); it must be (i32, i32)":    with(`(import "wasmworker_v1" "write" (func (param i64)))`),
		"with the signature (); it must be (i32) -> i32":     module(memory + `(func (export "wasmworker_handle_v1"))`),
		"exports _start as a global":                         module(memory + `(global (export "_start") i32 (i32.const 0))`),
		"wasmworker_handle_v1, which it only imports": module(`(import "wasi_snapshot_preview1" "fd_close" (func (param i32) (result i32)))` +
			memory + `(export "wasmworker_handle_v1" (func 0))`),
		"exports neither":            module(memory + initialize + ")"),
		"does not export its memory": module(`(memory 1) (func (export "_start"))`),
		"starts with 2MiB of memory, above the limit of 1MiB; raise memory": module(`(memory (export "memory") 32) (func (export "_start"))`),
		"cannot be instantiated":                                                 with(`(data (i32.const 65536) "x")`),
		"start function crashed (Trap) in first":                                 with(`(func $first unreachable) (start $first)`),
		"_initialize crashed (Timeout) in setup: it did not finish within 200ms": with(initialize + `(loop (br 0)))`),
		"_initialize crashed (MemoryLimit)":                                      with(initialize + `(drop (memory.grow (i32.const 99))) unreachable)`),
		"no key: it trapped": with(`(import "wasmworker_v1" "explain" (func $explain (param i32 i32 i32 i32))) (data (i32.const 0) "no key")` +
			initialize + `(call $explain (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 6)) unreachable)`),
	} {
		settings := Settings{Memory: 1 << 20}
		if strings.Contains(want, "(Timeout)") {
			settings.Timeout = time.Millisecond
		}
		_, err := r.Load(t.Context(), wasm, settings)
		if assert.ErrorContains(t, err, want) {
			assert.NotContains(t, err.Error(), "\n")
		}
	}
	assert.Empty(t, r.code, "a refused module leaves nothing behind")
	assert.Empty(t, r.modules)
}

func TestGoHandlerBuiltAsProgram(t *testing.T) {
	_, err := newRuntime(t, Options{}).Load(t.Context(), testkit.GoCommand(t, "./guests/orders"), Settings{})
	assert.ErrorContains(t, err, "-buildmode=c-shared")
}

func TestBadSettings(t *testing.T) {
	r, wasm := newRuntime(t, Options{}), fixture(t, "ack.wat")
	for want, settings := range map[string]Settings{
		"cannot be negative":                            {Timeout: -1},
		`"A=B" cannot be a variable`:                    {Secrets: map[string]string{"A=B": "hunter2"}},
		"args: an argument has a NUL":                   {Args: []string{"a\x00"}},
		"allow.http: an origin has no user or password": {AllowHTTP: []string{"https://me:hunter2@example.com"}},
	} {
		_, err := r.Load(t.Context(), wasm, settings)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestInfo(t *testing.T) {
	wasm := reactor(t, `(import "wasmworker_v1" "write" (func (param i32 i32))) (func (export "_initialize") (drop (memory.grow (i32.const 1))))`, "")
	m := load(t, wasm, Settings{})
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256(wasm))
	assert.Equal(t, Info{
		Digest: digest, Kind: "reactor", Size: int64(len(wasm)), Imports: []string{"wasmworker_v1.write"}, InitialMemory: 2 * wasmPage,
		Reset: ResetCopy, ResetWhy: "its memory is so small that copying all of it from a snapshot is quickest",
	}, m.Info())
	result := handle(t, m, "")
	assert.Equal(t, digest, result.Module)
	assert.EqualValues(t, 2*wasmPage, result.Memory)

	noMemory := load(t, testkit.Wat(t, `(module (func (export "_start")))`), Settings{})
	assert.Equal(t, abi.Ack, handle(t, noMemory, "").Verdict)
}

func TestShortTimeoutLoadsARuntime(t *testing.T) {
	m := load(t, testkit.GoReactor(t, "./guests/orders"), Settings{Timeout: time.Nanosecond})
	assert.Equal(t, abi.ReasonTimeout, handle(t, m, "{}").Reason)
}

// TestModulesShareCodeAndNothingElse loads one module many times at once, each with its own secret,
// which the initialiser copies into memory.
func TestModulesShareCodeAndNothingElse(t *testing.T) {
	wasm := reactor(t, `(import "wasi_snapshot_preview1" "environ_get" (func $env (param i32 i32) (result i32)))
		(import "wasmworker_v1" "write" (func $write (param i32 i32)))
		(func (export "_initialize") (drop (memory.grow (i32.const 9))) (drop (call $env (i32.const 100) (i32.const 0))))`,
		`(call $write (i32.const 0) (i32.const 3))`)
	r := newRuntime(t, Options{CacheDir: t.TempDir()})
	modules := make([]*Module, 8)
	var loads sync.WaitGroup
	for i := range modules {
		loads.Go(func() {
			modules[i], _ = r.Load(t.Context(), wasm, Settings{Secrets: map[string]string{"K": fmt.Sprint(i)}})
		})
	}
	loads.Wait()
	require.NotContains(t, modules, (*Module)(nil))
	require.Len(t, r.code, 1)
	_, err := r.Load(t.Context(), wasm, Settings{Memory: 1})
	require.ErrorContains(t, err, "raise memory")
	for i, m := range modules {
		assert.Equal(t, fmt.Sprint("K=", i), output(t, m, ""))
		require.NoError(t, m.Close())
	}
	assert.Empty(t, r.code)
}

func TestChildCompiler(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	notTiny := reactor(t, "", "(local "+strings.Repeat("i32 ", 1000)+")")
	missing, dir := ChildCompiler(filepath.Join(t.TempDir(), "missing")), t.TempDir()

	_, err = newRuntime(t, Options{CacheDir: dir, Compiler: missing}).Load(t.Context(), notTiny, Settings{})
	require.ErrorContains(t, err, "the compiler failed")
	loadInto(t, newRuntime(t, Options{Compiler: missing}), fixture(t, "ack.wat"), Settings{})

	m := loadInto(t, newRuntime(t, Options{CacheDir: dir, Compiler: ChildCompiler(self, compilerArgument)}), notTiny, Settings{})
	assert.False(t, m.Info().Cached)
	m = loadInto(t, newRuntime(t, Options{CacheDir: dir, Compiler: missing}), notTiny, Settings{})
	assert.True(t, m.Info().Cached)
	assert.Equal(t, abi.Ack, handle(t, m, "").Verdict)
}

func TestLoadIsCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	wasm := reactor(t, `(import "wasmworker_v1" "log" (func $log (param i32 i32 i32)))
		(func (export "_initialize") (call $log (i32.const 1) (i32.const 0) (i32.const 1)) (loop (br 0)))`, "")
	_, err := newRuntime(t, Options{}).Load(ctx, wasm, Settings{Logger: onLog(cancel)})
	assert.ErrorIs(t, err, context.Canceled)
}
