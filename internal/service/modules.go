package service

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"

	"github.com/wasmworker/wasmworker/host"
	"github.com/wasmworker/wasmworker/internal/catalog"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/source"
)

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
		err = BadInput("%s: %w", w.Module, err)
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
