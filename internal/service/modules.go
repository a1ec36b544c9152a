package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/wasmworker/wasmworker/host"
	"github.com/wasmworker/wasmworker/internal/catalog"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/source"
)

// CompileCommand is the hidden command by which this program compiles a module in a child process.
const CompileCommand = "compile-module"

// runningProgram is this very program on Linux, even after an upgrade has replaced its file.
const runningProgram = "/proc/self/exe"

// NewRuntime returns a sandbox that keeps compiled code in data_dir. Where that cannot be written, as
// in a read-only container, the code is kept in a temporary folder, which done removes.
func NewRuntime(c *config.Config) (_ *host.Runtime, done func(), err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	if _, err := os.Stat(runningProgram); err == nil {
		self = runningProgram
	}
	var temporary string
	cache, err := DataFolder(c, "code")
	if err != nil {
		if temporary, _ = os.MkdirTemp("", "wasmworker-code-"); temporary == "" {
			return nil, nil, err
		}
		cache = temporary
	}
	runtime, err := host.NewRuntime(host.Options{Memory: memoryBudget(c), CacheDir: cache, Compiler: host.ChildCompiler(self, CompileCommand)})
	if err != nil {
		return nil, nil, errors.Join(err, os.RemoveAll(temporary))
	}
	return runtime, func() {
		_ = runtime.Close()
		_ = os.RemoveAll(temporary)
	}, nil
}

// LoadModule loads a worker's module as it is now, outside a service. kv is used only if the worker
// is allowed it.
func LoadModule(ctx context.Context, runtime *host.Runtime, c *config.Config, name string, kv host.KV, log *slog.Logger) (*host.Module, error) {
	w := c.Workers[name]
	settings, err := w.Sandbox(name)
	if err != nil {
		return nil, InputError{err}
	}
	settings.Logger = log
	if w.Allow.KV {
		settings.KV = kv
	}
	wasm, err := fetchOnce(ctx, c, name, log)
	if err != nil {
		return nil, err
	}
	module, err := runtime.Load(ctx, wasm, settings)
	if err != nil && ctx.Err() == nil {
		err = InputError{fmt.Errorf("%s: %w", w.Module, err)}
	}
	return module, err
}

// ErrNotDeployed is a managed worker that has no module yet.
var ErrNotDeployed = InputError{errors.New("no module has been deployed yet; use `wasmworker deploy`")}

func fetchOnce(ctx context.Context, c *config.Config, name string, log *slog.Logger) ([]byte, error) {
	switch w := c.Workers[name]; {
	case w.Module.IsPath():
		wasm, err := source.ReadFile(string(w.Module), host.MaxModuleSize)
		if err != nil {
			return nil, InputError{err}
		}
		return wasm, nil
	case w.Module.IsOCI():
		registry, err := source.NewOCI(string(w.Module), host.MaxModuleSize, http.DefaultClient, w.Tenant == "")
		if err != nil {
			return nil, InputError{err}
		}
		return registry.Fetch(ctx)
	}
	store, err := openStore(ctx, c, log)
	if err != nil {
		return nil, err
	}
	defer store.Close()
	stored := catalog.Catalog{Store: store}
	d, err := stored.Deployment(ctx, name)
	if err != nil || d.Stable.Digest == "" {
		return nil, cmp.Or[error](err, ErrNotDeployed)
	}
	return stored.Module(ctx, d.Stable)
}

// memoryBudget is max_memory, or else three quarters of what the container or the machine has. The
// rest is for compiled code, prefetched messages and the embedded broker.
func memoryBudget(c *config.Config) int64 {
	if c.MaxMemory > 0 {
		return int64(c.MaxMemory)
	}
	available, _ := memlimit.FromSystem() // 0, which is no bound, where it is not known
	if contained, err := memlimit.FromCgroup(); err == nil && (available == 0 || contained < available) {
		available = contained
	}
	return int64(available / 4 * 3)
}
