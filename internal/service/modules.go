package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"

	"github.com/wasmworker/wasmworker/host"
	"github.com/wasmworker/wasmworker/internal/config"
)

// CompileCommand is the hidden command by which this program compiles a module in a child process.
const CompileCommand = "compile-module"

// NewRuntime returns a sandbox that keeps compiled code in data_dir. Where that cannot be written, as
// in a read-only container, the code is kept in a temporary folder, which done removes.
func NewRuntime(c *config.Config) (_ *host.Runtime, done func(), err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	var temporary string
	cache, err := DataFolder(c, "code")
	if err != nil {
		if temporary, _ = os.MkdirTemp("", "wasmworker-code-"); temporary == "" {
			return nil, nil, err
		}
		cache = temporary
	}
	runtime, err := host.NewRuntime(host.Options{CacheDir: cache, Compiler: host.ChildCompiler(self, CompileCommand)})
	if err != nil {
		return nil, nil, errors.Join(err, os.RemoveAll(temporary))
	}
	return runtime, func() {
		_ = runtime.Close()
		_ = os.RemoveAll(temporary)
	}, nil
}

// LoadModule loads a worker's module. kv is used only if the worker is allowed it.
func LoadModule(ctx context.Context, runtime *host.Runtime, name string, w *config.Worker, kv host.KV, log *slog.Logger) (*host.Module, error) {
	settings, err := w.Sandbox(name)
	if err != nil {
		return nil, InputError{err}
	}
	settings.Logger = log
	if w.Allow.KV {
		settings.KV = kv
	}
	wasm, err := readModule(string(w.Module))
	if err != nil {
		return nil, InputError{err}
	}
	module, err := runtime.Load(ctx, wasm, settings)
	if err != nil && ctx.Err() == nil {
		err = InputError{fmt.Errorf("%s: %w", w.Module, err)}
	}
	return module, err
}

func readModule(path string) ([]byte, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: no such file; build the handler, or correct the path", path)
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, host.MaxModuleSize+1)) // the sandbox refuses that one byte more
}
