package compile

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/internal/testkit"
)

// children are what the test binary does in place of its tests, by its first argument.
var children = map[string]func() error{
	"serve":  func() error { return Serve(os.Stdin, os.Stdout) },
	"usage":  func() error { return fmt.Errorf("unknown command") },
	"silent": func() error { return nil },
	"thread": dying(func() {
		fmt.Fprintln(os.Stderr, "runtime/cgo: pthread_create failed: Resource temporarily unavailable")
		os.Exit(2)
	}),
	"panic": dying(func() { panic("no such register") }),
	"killed": dying(func() {
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Kill()
	}),
}

func dying(die func()) func() error {
	return func() error {
		return serve(os.Stdin, os.Stdout, func(request) error { die(); return nil })
	}
}

func TestMain(m *testing.M) {
	if len(os.Args) < 2 || children[os.Args[1]] == nil {
		os.Exit(m.Run())
	}
	if err := children[os.Args[1]](); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
}

func child(t *testing.T, limits Limits) Func { return childThat(t, "serve", limits) }

func childThat(t *testing.T, does string, limits Limits) Func {
	self, err := os.Executable()
	require.NoError(t, err)
	return Child([]string{self, does}, func(int) Limits { return limits })
}

func TestADeadChildIsBlamedOnTheRightCause(t *testing.T) {
	for does, want := range map[string]string{
		"thread": `^the module is too costly to compile: it needs more than 512 MiB;.*pthread_create failed`,
		"panic":  `^the compiler failed: exit status 2: panic: no such register`,
		"killed": `^the compiler failed: signal: killed`,
		"usage":  `^the compiler failed: exit status 2: unknown command`,
		"silent": `ended without an answer$`,
	} {
		err := childThat(t, does, LimitsFor(0))(t.Context(), nil, nil, t.TempDir())
		require.Error(t, err, does)
		assert.Regexp(t, want, err.Error(), does)
	}
}

func TestChildsCodeIsUsed(t *testing.T) {
	dir, wasm, compiler := t.TempDir(), seven(t), child(t, LimitsFor(0))
	assert.False(t, run(t, dir, compiler, wasm))
	assert.Len(t, files(t, dir), 2)
	assert.True(t, run(t, dir, compiler, wasm))

	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	run(t, "", compiler, wasm)
	left, err := os.ReadDir(temporary)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestCostlyModules(t *testing.T) {
	// wazero reloads every mutable global after every call.
	costly := testkit.Wat(t, "(module "+strings.Repeat("(global (mut i32) (i32.const 0))", 5000)+"(func "+strings.Repeat("call 0 ", 20_000)+"))")
	// Each limit refuses another allocation first.
	for mib := int64(8); mib <= 128; mib += 24 {
		err := child(t, Limits{Time: time.Minute, Memory: mib << 20})(t.Context(), costly, nil, t.TempDir())
		assert.ErrorContains(t, err, fmt.Sprintf("too costly to compile: it needs more than %d MiB", mib))
	}
	err := child(t, Limits{Time: 50 * time.Millisecond, Memory: 4 << 30})(t.Context(), costly, nil, t.TempDir())
	assert.ErrorContains(t, err, "too costly to compile: it needs more than 50ms")

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	assert.ErrorIs(t, child(t, LimitsFor(0))(ctx, costly, nil, t.TempDir()), context.DeadlineExceeded)
	assert.ErrorContains(t, child(t, LimitsFor(0))(t.Context(), []byte("junk"), nil, t.TempDir()), "not valid WebAssembly")
}
