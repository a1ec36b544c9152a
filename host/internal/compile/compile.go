// Package compile turns rewritten modules into native code, through a disk cache that survives damage,
// and in a child process where the caller can start one.
package compile

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/wasmworker/wasmworker/host/internal/rewrite"
)

// Func compiles a module into an empty folder, as one entry of wazero's cache. The entry is the one that
// wazero looks for when it is given the outline, so a load need not rewrite or validate the code again.
type Func func(ctx context.Context, wasm, outline []byte, dir string) error

// Config is how wazero is set up wherever a module is compiled or run.
func Config() wazero.RuntimeConfig {
	return wazero.NewRuntimeConfig().WithCoreFeatures(api.CoreFeaturesV2).WithDebugInfoEnabled(false)
}

// Engine is a wazero runtime and the way in which code gets into it.
type Engine struct {
	wazero.Runtime
	cache     *cache // nil if code is kept in memory alone
	temporary string // a folder to remove
	child     Func
	busy      chan struct{} // bounds how many compile at once
}

// NewEngine returns an engine that caches in dir, if that is not empty, and compiles with child, if
// that is not nil.
func NewEngine(dir string, child Func, atOnce int) (_ *Engine, err error) {
	e := &Engine{child: child, busy: make(chan struct{}, atOnce)}
	if dir == "" && child != nil {
		if dir, err = os.MkdirTemp("", "wasmworker-code-"); err != nil {
			return nil, err
		}
		e.temporary = dir
	}
	config := Config()
	if dir != "" {
		if e.cache, err = openCache(dir); err != nil {
			return nil, errors.Join(fmt.Errorf("opening the cache of compiled code: %w", err), os.RemoveAll(e.temporary))
		}
		config = config.WithCompilationCache(e.cache.wazero)
	}
	e.Runtime = wazero.NewRuntimeWithConfig(context.Background(), config)
	return e, nil
}

// Close frees all code.
func (e *Engine) Close(ctx context.Context) error {
	err := e.Runtime.Close(ctx)
	if e.cache != nil {
		err = errors.Join(err, e.cache.wazero.Close(ctx))
	}
	return errors.Join(err, os.RemoveAll(e.temporary))
}

// Recall returns what the cache has for the digest of a module, if that is whole. The Module has no Wasm.
func (e *Engine) Recall(digest string) (_ *rewrite.Module, _ wazero.CompiledModule, found bool) {
	if e.cache == nil {
		return nil, nil, false
	}
	m, found := e.cache.read(keyOf(digest))
	if !found {
		return nil, nil, false
	}
	code, err := e.load(m.Outline)
	return m, code, err == nil
}

var errNotCached = errors.New("the compiled code went from the cache before it was loaded; try again")

// load returns the cached code of an outline. Should the entry be missing, as on another kind of processor,
// wazero must not compile the outline in its place: with several workers it heeds a context that has ended.
func (e *Engine) load(outline []byte) (wazero.CompiledModule, error) {
	ended, end := context.WithCancelCause(withWorkers(2))
	end(errNotCached)
	return guarded(ended, e.Runtime, outline)
}

// Compile returns the code of the module that had a digest before it was rewritten. A tiny module cannot be
// costly, so it is spared the child.
func (e *Engine) Compile(ctx context.Context, digest string, m *rewrite.Module) (wazero.CompiledModule, error) {
	select {
	case e.busy <- struct{}{}:
		defer func() { <-e.busy }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	key, kept := keyOf(digest), *m
	wasm := marked(m.Wasm, key)
	if e.cache == nil {
		return guarded(ctx, e.Runtime, wasm)
	}
	kept.Wasm, kept.Outline = nil, marked(m.Outline, key)
	build := e.child
	if build == nil || m.Tiny {
		build = here
	}
	// The code is loaded into this process. A real module's is about three times its size.
	most := 16<<20 + 32*int64(len(wasm))
	if err := e.cache.fill(key, &kept, most, func(dir string) error { return build(ctx, wasm, kept.Outline, dir) }); err != nil {
		return nil, err
	}
	return e.load(kept.Outline)
}

// keyOf names what this rewriter makes of a module. It is shorter than 127 bytes.
func keyOf(digest string) string {
	return strings.TrimPrefix(digest, "sha256:") + "-" + rewrite.Version()
}

// marked adds a custom section that is named for a key. wazero knows a module by its bytes, and the outlines of
// two may be the same. So may two whole ones, and it is not safe when two loads of the same bytes meet.
func marked(wasm []byte, key string) []byte {
	return slices.Concat(wasm, []byte{0, byte(len(key)) + 2, byte(len(key))}, []byte(key+"\x00"))
}

// here is the Func that compiles in this process.
func here(ctx context.Context, wasm, outline []byte, dir string) error {
	code, err := entryOf(ctx, wasm, filepath.Join(dir, "whole"))
	if err != nil {
		return err
	}
	place, err := entryOf(ctx, outline, filepath.Join(dir, builtFolder))
	if err != nil {
		return err
	}
	return os.Rename(code, place)
}

// entryOf compiles a module into a cache of its own, and returns the file.
func entryOf(ctx context.Context, wasm []byte, dir string) (string, error) {
	cache, err := wazero.NewCompilationCacheWithDir(dir)
	if err != nil {
		return "", err
	}
	defer cache.Close(ctx)
	runtime := wazero.NewRuntimeWithConfig(ctx, Config().WithCompilationCache(cache))
	defer runtime.Close(ctx)
	if _, err = guarded(ctx, runtime, wasm); err != nil {
		return "", err
	}
	folder, err := only(dir)
	if err != nil {
		return "", err
	}
	return only(folder)
}

// guarded turns a panic of the compiler into an error. That works only while it has one worker.
func guarded(ctx context.Context, runtime wazero.Runtime, wasm []byte) (_ wazero.CompiledModule, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("the compiler failed on the module: %v", r)
		}
	}()
	code, err := runtime.CompileModule(ctx, wasm)
	if _, disk := errors.AsType[*os.PathError](err); err != nil && !disk && !errors.Is(err, errNotCached) {
		return nil, fmt.Errorf("the module is not valid WebAssembly 2.0 (%.300s); build it again", printable(err))
	}
	return code, err
}

// printable returns an error's text, which may quote the module, as one harmless line.
func printable(err error) string {
	return strings.Join(strings.FieldsFunc(err.Error(), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}

func withWorkers(n int) context.Context {
	return experimental.WithCompilationWorkers(context.Background(), n)
}
