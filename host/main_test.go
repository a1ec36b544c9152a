package host

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/host/internal/egress"
	"github.com/wasmworker/wasmworker/internal/testkit"
)

const compilerArgument = "serve-compiler"

// cacheDir is shared by all tests, so that each large module compiles once.
var cacheDir string

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == compilerArgument {
		if err := ServeCompiler(os.Stdin, os.Stdout); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	var err error
	if cacheDir, err = os.MkdirTemp("", "host-test-"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m, goleak.Cleanup(func(status int) {
		_ = os.RemoveAll(cacheDir)
		os.Exit(status)
	}))
}

func newRuntime(t testing.TB, options Options) *Runtime {
	t.Helper()
	r, err := NewRuntime(options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, r.Close()) })
	// Whatever the guards let through, no test reaches a server that it has not been given.
	r.network = egress.Network{
		Resolve: func(context.Context, string, string) ([]netip.Addr, error) {
			return nil, errors.New("no names in tests")
		},
		Dial: func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("no network in tests") },
	}
	return r
}

func load(t testing.TB, wasm []byte, settings Settings) *Module {
	t.Helper()
	var options Options
	if len(wasm) > 1<<20 {
		options.CacheDir = cacheDir
	}
	return loadInto(t, newRuntime(t, options), wasm, settings)
}

func loadInto(t testing.TB, r *Runtime, wasm []byte, settings Settings) *Module {
	t.Helper()
	m, err := r.Load(t.Context(), wasm, settings)
	require.NoError(t, err)
	return m
}

func handle(t testing.TB, m *Module, payload string) abi.Result {
	t.Helper()
	result, err := m.Handle(t.Context(), &abi.Message{ID: "m-1", Attempt: 1, Payload: []byte(payload)})
	require.NoError(t, err)
	return result
}

// reactor assembles a module from its other fields and the body of its handler, which acknowledges
// if it gets to its end.
func reactor(t testing.TB, fields, body string) []byte {
	t.Helper()
	return testkit.Wat(t, `(module `+fields+` (memory (export "memory") 1)
		(func $handle (export "wasmworker_handle_v1") (param $len i32) (result i32) `+body+` (i32.const 1)))`)
}

// fixture assembles a file of testdata.
func fixture(t testing.TB, path ...string) []byte {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testkit.Path("testdata"), filepath.Join(path...)))
	require.NoError(t, err)
	return testkit.Wat(t, string(text))
}

var goProgram struct {
	sync.Mutex
	wasm []byte
}

// program returns host/testdata/program, an ordinary Go program.
func program(t testing.TB) []byte {
	t.Helper()
	goProgram.Lock()
	defer goProgram.Unlock()
	if goProgram.wasm == nil {
		goProgram.wasm = testkit.GoCommand(t, "./host/testdata/program")
	}
	return goProgram.wasm
}
