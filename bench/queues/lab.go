package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"github.com/wasmworker/wasmworker/bench/internal/rig"
	"github.com/wasmworker/wasmworker/internal/testkit"
	"github.com/wasmworker/wasmworker/internal/testkit/program"
)

// A lab is the binary and its folder, with the modules and servers that have been asked for so far.
type lab struct {
	program.Program
	sites   map[string]*site
	closers []func() error
}

func newLab() *lab {
	l := &lab{sites: map[string]*site{}}
	dir := rig.Must(os.MkdirTemp("", "bench-queues-"))
	l.later(func() error { return os.RemoveAll(dir) })
	switch {
	case *binary != "":
		l.Program = program.Program{Binary: rig.Must(filepath.Abs(*binary)), Dir: dir}
	case *profiles != "":
		l.Program = buildProfiled(dir, rig.Must(filepath.Abs(*profiles)))
	default:
		l.Program = rig.Must(program.Build(ctx, dir))
	}
	return l
}

func (l *lab) later(closer func() error) { l.closers = append(l.closers, closer) }

func (l *lab) close() {
	for _, closer := range slices.Backward(l.closers) {
		rig.Check(closer())
	}
}

// write puts a file in the lab's folder, and returns its path.
func (l *lab) write(name string, content []byte) string {
	path := filepath.Join(l.Dir, name)
	rig.Check(os.WriteFile(path, content, 0o600))
	return path
}

// module returns the path of a handler's module.
func (l *lab) module(h handler) string {
	name := string(h) + ".wasm"
	if _, err := os.Stat(filepath.Join(l.Dir, name)); err == nil {
		return filepath.Join(l.Dir, name)
	}
	switch h {
	case ack:
		return l.write(name, rig.Wat("testdata", "ack.wat"))
	case goNoop:
		return l.write(name, rig.GoGuest("c-shared", "bench", "queues", "testdata", "noop"))
	case goOrders:
		return l.write(name, rig.GoGuest("c-shared", "guests", "orders"))
	}
	return l.write(name, rig.Wat("bench", "queues", "testdata", string(h)+".wat"))
}

// buildProfiled wraps main at build time, so that the product needs no switch for profiles.
func buildProfiled(dir, into string) program.Program {
	source, wrapped, overlay := testkit.Path("cmd", "wasmworker", "main.go"), filepath.Join(dir, "main.go"), filepath.Join(dir, "overlay.json")
	text := bytes.Replace(rig.Must(os.ReadFile(source)), []byte("os.Exit(execute())"), []byte("os.Exit(profiled(execute))"), 1)
	rig.Check(os.WriteFile(wrapped, text, 0o600))
	rig.Check(os.WriteFile(overlay, rig.Must(json.Marshal(map[string]map[string]string{"Replace": {
		source: wrapped,
		testkit.Path("cmd", "wasmworker", "profiled.go"): testkit.Path("bench", "queues", "testdata", "profile.go"),
	}})), 0o600))
	rig.Check(os.MkdirAll(into, 0o750))

	p := program.Program{Binary: filepath.Join(into, "wasmworker"), Dir: dir, Env: []string{"BENCH_PROFILES=" + into}}
	build := rig.Tool("go", "build", "-buildvcs=false", "-overlay", overlay, "-o", p.Binary, "./cmd/wasmworker")
	build.Dir, build.Stderr = testkit.Path(), os.Stderr
	rig.Check(build.Run())
	return p
}
