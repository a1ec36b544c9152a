package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/wasmworker/wasmworker/host"
	"github.com/wasmworker/wasmworker/internal/catalog"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/source"
)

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
	signal(u.rouse)
}

// A refusal is a module that would not load. The cause may pass, as when the machine was short of
// memory, so it is tried again, ever more seldom.
type refusal struct {
	digest string
	err    error
	wait   time.Duration
	until  time.Time
}

func (r *refusal) note(digest string, err error) error {
	if r.digest != digest || err == nil {
		r.wait = 0
	}
	r.digest, r.err, r.wait = digest, err, min(max(4*r.wait, 5*time.Second), time.Hour)
	r.until = time.Now().Add(r.wait)
	return err
}

func (r *refusal) due() bool { return r.err != nil && time.Now().After(r.until) }

func (u *Unit) refreshFromSource(ctx context.Context) error {
	if u.refusal.due() {
		u.source.Forget()
	}
	wasm, err := u.source.Fetch(ctx)
	if err != nil && u.stable == nil && u.Settings.Module.IsOCI() {
		// A registry that is down must not keep a restarted host from its work.
		kept, keptErr := source.ReadFile(u.keptPath(), u.ModuleLimit())
		if keptErr == nil && u.take(ctx, kept, catalog.Digest(kept)) == nil {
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
		return u.report(u.refusal.err) // a fetch that failed before has now worked
	}
	digest := catalog.Digest(wasm)
	if err = u.take(ctx, wasm, digest); err != nil {
		err = fmt.Errorf("%s: %w", u.Settings.Module, err)
	} else if u.Settings.Module.IsOCI() {
		_ = os.WriteFile(u.keptPath(), wasm, 0o600) // only a fallback; a part of one is refused when it is loaded
	}
	return u.report(u.refusal.note(digest, err))
}

func (u *Unit) take(ctx context.Context, wasm []byte, digest string) error {
	if digest == digestOf(u.stable) {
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

// dropPulled removes that module when the worker has gone, or has another address.
func (u *Unit) dropPulled() {
	now := u.service.Unit(u.Key)
	if u.Settings.Module.IsOCI() && (now == nil || now.record != u.record || now.Settings.Module != u.Settings.Module) {
		_ = os.Remove(u.keptPath()) // there may be none
	}
}
