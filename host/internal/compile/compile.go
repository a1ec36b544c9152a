// Package compile turns rewritten modules into native code, through a disk cache that survives damage,
// and in a child process where the caller can start one.
package compile

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
)

// Func compiles a module into an empty folder, as one entry of wazero's cache.
type Func func(ctx context.Context, wasm []byte, dir string) error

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

// Compile returns a module's code, and whether it came from the disk. A tiny module cannot be costly,
// so it is spared the child.
func (e *Engine) Compile(ctx context.Context, wasm []byte, tiny bool) (_ wazero.CompiledModule, cached bool, err error) {
	select {
	case e.busy <- struct{}{}:
		defer func() { <-e.busy }()
	case <-ctx.Done():
		return nil, false, context.Cause(ctx)
	}
	if e.cache != nil {
		key := keyOf(wasm)
		if cached = e.cache.intact(key); !cached {
			build := e.child
			if build == nil || tiny {
				build = here
			}
			// The code is loaded into this process. A real module's is about five times its size.
			most := 16<<20 + 32*int64(len(wasm))
			if err := e.cache.fill(key, most, func(dir string) error { return build(ctx, wasm, dir) }); err != nil {
				return nil, false, err
			}
		}
	}
	code, err := guarded(ctx, e.Runtime, wasm)
	return code, cached, err
}

// here is the Func that compiles in this process.
func here(ctx context.Context, wasm []byte, dir string) error {
	cache, err := wazero.NewCompilationCacheWithDir(dir)
	if err != nil {
		return err
	}
	defer cache.Close(ctx)
	runtime := wazero.NewRuntimeWithConfig(ctx, Config().WithCompilationCache(cache))
	defer runtime.Close(ctx)
	_, err = guarded(ctx, runtime, wasm)
	return err
}

// guarded turns a panic of the compiler into an error. That works only while it has one worker.
func guarded(ctx context.Context, runtime wazero.Runtime, wasm []byte) (_ wazero.CompiledModule, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("the compiler failed on the module: %v", r)
		}
	}()
	code, err := runtime.CompileModule(ctx, wasm)
	if _, disk := errors.AsType[*os.PathError](err); err != nil && !disk {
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
