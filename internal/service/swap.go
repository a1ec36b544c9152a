package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"github.com/wasmworker/wasmworker/host"
	"github.com/wasmworker/wasmworker/internal/catalog"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/rollout"
	"github.com/wasmworker/wasmworker/internal/source"
)

// A trial is a canary that this host runs.
type trial struct {
	rollout.Trial
	module *host.Module
	blob   string
}

// ModuleLimit is the most bytes that the worker's module may have.
func (u *Unit) ModuleLimit() int64 {
	return min(cmp.Or(int64(u.moduleSize), host.MaxModuleSize), host.MaxModuleSize)
}

func (u *Unit) newSource(client *http.Client, login bool) (source.Source, error) {
	switch module := u.Settings.Module; {
	case module.IsOCI():
		return source.NewOCI(string(module), u.ModuleLimit(), client, login)
	case module.IsPath():
		return source.NewFile(string(module), u.ModuleLimit(), u.service.watcher, u.nudge), nil
	}
	return nil, nil
}

func (u *Unit) digest() string {
	u.mu.Lock()
	defer u.mu.Unlock()
	return digestOf(u.stable)
}

func digestOf(module *host.Module) string {
	if module == nil {
		return ""
	}
	return module.Digest()
}

// refresh takes up a module that has changed. One that cannot be had or loaded replaces nothing.
func (u *Unit) refresh(ctx context.Context) (err error) {
	u.loading.Lock()
	defer u.loading.Unlock()
	switch {
	case u.life.Err() != nil:
		return u.life.Err()
	case u.source != nil:
		return u.refreshFromSource(ctx)
	}
	return u.refreshManaged(ctx)
}

// report keeps why a module was not taken for the status, and logs it once. One that stops a host from
// starting is its caller's to tell.
func (u *Unit) report(err error) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if errors.Is(err, context.Canceled) {
		return err
	}
	if err != nil && fmt.Sprint(err) != fmt.Sprint(u.moduleErr) && (u.stable != nil || u.Submitted || u.source == nil) {
		u.log.Error("module refused", "error", err, "running", digestOf(u.stable))
	}
	u.moduleErr = err
	return err
}

// load compiles, checks and initialises a module beside the one that runs.
func (u *Unit) load(ctx context.Context, wasm []byte) (*host.Module, error) {
	if t := u.service.Tenant(u.Settings.Tenant); t != nil {
		// Compiling is not metered, so a tenant gets one compiler at most.
		if err := t.compiling.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer t.compiling.Release(1)
	}
	module, err := u.service.Runtime.Load(ctx, wasm, u.sandbox)
	if err != nil && ctx.Err() == nil {
		err = InputError{err}
	}
	return module, err
}

// install makes these the modules of new messages.
func (u *Unit) install(stable *host.Module, t *trial) {
	if t != nil {
		u.handler.Set(stable, &t.Trial)
	} else {
		u.handler.Set(stable, nil)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.stable != nil && u.stable != stable {
		u.log.Info("module swapped", "module", stable.Digest(), "was", u.stable.Digest())
	}
	if t != nil && t != u.trial {
		u.log.Info("canary started", "module", t.module.Digest(), "share", config.Share(t.Share))
	}
	u.stable, u.trial = stable, t
}

func (u *Unit) refreshFromSource(ctx context.Context) error {
	wasm, err := u.source.Fetch(ctx)
	if err != nil && u.stable == nil && u.Settings.Module.IsOCI() {
		// A registry that is down must not keep a restarted host from its work.
		if kept, keptErr := source.ReadFile(u.keptPath(), u.ModuleLimit()); keptErr == nil && u.take(ctx, kept) == nil {
			_ = u.report(err)
			return nil
		}
	}
	switch {
	case err != nil && u.Settings.Module.IsPath():
		return u.report(InputError{err})
	case err != nil:
		return u.report(err)
	case wasm == nil:
		return u.report(u.loadErr) // a fetch that failed before has now worked
	}
	if u.loadErr = u.take(ctx, wasm); u.loadErr != nil {
		u.loadErr = fmt.Errorf("%s: %w", u.Settings.Module, u.loadErr)
	} else if u.Settings.Module.IsOCI() {
		_ = os.WriteFile(u.keptPath(), wasm, 0o600) // only a fallback; a part of one is refused when it is loaded
	}
	return u.report(u.loadErr)
}

func (u *Unit) take(ctx context.Context, wasm []byte) error {
	if catalog.Digest(wasm) == digestOf(u.stable) {
		return nil
	}
	module, err := u.load(ctx, wasm)
	if err == nil {
		u.install(module, nil)
	}
	return err
}

// keptPath is where the last good module from a registry is kept.
func (u *Unit) keptPath() string {
	folder, err := DataFolder(u.service.Config(), "pulled")
	if err != nil {
		return ""
	}
	return filepath.Join(folder, catalog.Digest([]byte(u.record + "\x00" + string(u.Settings.Module)))[len("sha256:"):])
}

func (u *Unit) refreshManaged(ctx context.Context) error {
	concluding := u.conclude(ctx)
	d, stable, t := u.Deployment(), u.stable, u.trial
	var err error
	switch want := d.Stable.Digest; {
	case want == "" || want == digestOf(stable):
	case t != nil && want == t.module.Digest():
		stable, t = t.module, nil
	default:
		var module *host.Module
		if module, err = u.loadStored(ctx, d.Stable); err == nil {
			stable = module
		}
	}
	if t != nil && (d.Canary == nil || d.Canary.Blob != t.blob) {
		t = nil
	}
	if t == nil && d.Canary != nil && err == nil {
		var module *host.Module
		if module, err = u.loadStored(ctx, d.Canary.Version); err == nil {
			t = &trial{module: module, blob: d.Canary.Blob, Trial: rollout.Trial{Canary: module, Share: d.Canary.Share, Needed: d.Canary.Needed, Concluded: u.nudge}}
		}
	}
	if changed := stable != u.stable || t != u.trial; changed || err != nil {
		if _ = u.report(err); changed {
			u.install(stable, t)
		}
	}
	return errors.Join(err, concluding)
}

func (u *Unit) loadStored(ctx context.Context, v catalog.Version) (*host.Module, error) {
	if u.loadErr != nil && u.refusedBlob == v.Blob { // it would only fail again
		return nil, u.loadErr
	}
	wasm, err := u.service.catalog.Module(ctx, v)
	if err != nil {
		return nil, err
	}
	module, err := u.load(ctx, wasm)
	if _, refused := errors.AsType[InputError](err); refused {
		u.refusedBlob, u.loadErr = v.Blob, fmt.Errorf("%s: %w", v.Digest, err)
		return nil, u.loadErr
	}
	return module, err
}

// conclude records what this host's trial has found, unless another host's was first.
func (u *Unit) conclude(ctx context.Context) error {
	if u.trial == nil {
		return nil
	}
	tally, conclusion := u.trial.State()
	if d := u.Deployment(); conclusion == rollout.Undecided || d.Canary == nil || d.Canary.Blob != u.trial.blob {
		return nil
	}
	if _, err := u.service.catalog.Steer(ctx, u.record, func(d *catalog.Deployment) error {
		switch {
		case d.Canary == nil || d.Canary.Blob != u.trial.blob:
		case conclusion == rollout.AsGood:
			d.Promote("canary", tally.String())
		default:
			d.Reject("canary", tally.String())
		}
		return nil
	}); err != nil {
		return err
	}
	if conclusion == rollout.AsGood {
		u.log.Info("canary promoted", "module", u.trial.module.Digest(), "why", tally.String())
	} else {
		u.log.Error("canary rolled back", "module", u.trial.module.Digest(), "why", tally.String())
	}
	return u.service.sync(ctx)
}
