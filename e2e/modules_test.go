package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/internal/testkit"
)

// saying writes a small module that has a word as its output and its reason, and returns its digest.
func (s *site) saying(file, word string, verdict abi.Verdict) string {
	module := testkit.Wat(s, fmt.Sprintf(`(module
		(import "wasmworker_v1" "write" (func $write (param i32 i32)))
		(import "wasmworker_v1" "explain" (func $explain (param i32 i32 i32 i32)))
		(memory (export "memory") 1)
		(data (i32.const 0) %q)
		(func (export "wasmworker_handle_v1") (param i32) (result i32)
			(call $write (i32.const 0) (i32.const %d))
			(call $explain (i32.const 0) (i32.const %[2]d) (i32.const 0) (i32.const 0))
			(i32.const %d)))`, word, len(word), verdict))
	require.NoError(s, os.MkdirAll(filepath.Dir(s.path(file)), 0o700))
	s.write(file, string(module))
	return fmt.Sprintf("sha256:%x", sha256.Sum256(module))
}

func (s *site) path(name string) string { return filepath.Join(s.Dir, name) }

func (s *site) read(name string) string {
	text, err := os.ReadFile(s.path(name))
	require.NoError(s, err)
	return string(text)
}

// awaitStatus waits until a field of a worker's status has a value. More flags may follow the name.
func (s *site) awaitStatus(worker, field string, want any) {
	s.Helper()
	testkit.Eventually(s, fmt.Sprintf("%s to have the %s %v", worker, field, want), func() bool {
		return s.query("status " + worker)[0][field] == want
	})
}

// awaitCount waits until a queue has so many messages ready.
func (s *site) awaitCount(queue string, want float64) {
	s.Helper()
	testkit.Eventually(s, fmt.Sprint(want, " messages in ", queue), func() bool {
		lines := s.lines(s.try("", "queue list --json "+queue).Stdout)
		return len(lines) == 1 && lines[0]["ready"] == want
	})
}

// listen starts a host whose workers may have nothing to run yet.
func (s *site) listen(args ...string) host {
	s.Helper()
	started, err := s.Start(s.patience(), args...)
	require.NoError(s, err)
	s.Cleanup(func() { started.Stop(os.Kill) })
	return host{started, s}
}
