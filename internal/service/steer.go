package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/wasmworker/wasmworker/internal/catalog"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/source"
)

// change records a change to the worker, which every host then takes up. It returns when this one has.
func (u *Unit) change(ctx context.Context, change func(*catalog.Deployment) error) error {
	s := u.service
	if err := s.needStore(); err != nil {
		return err
	}
	if _, err := s.catalog.Steer(ctx, u.record, change); errors.Is(err, catalog.ErrNoVersion) {
		return InputError{err}
	} else if err != nil {
		return err
	}
	// Whether or not the caller stays, a worker that was deleted meanwhile must leave no record behind.
	lasting, cancel := context.WithTimeout(s.life, syncTimeout)
	defer cancel()
	if err := s.sync(lasting); err != nil {
		return err
	}
	if now := s.Unit(u.Key); u.Submitted && (now == nil || now.record != u.record) {
		return cmp.Or(s.catalog.ForgetWorker(lasting, u.record), BadInput("%s has been deleted", u.Key))
	}
	u.Settle(ctx)
	return nil
}

// SetPaused drains the worker on every host, or lets it start again.
func (u *Unit) SetPaused(ctx context.Context, paused bool) error {
	return u.change(ctx, func(d *catalog.Deployment) error {
		d.Paused = paused
		return nil
	})
}

// NeedManaged refuses to treat a module that has a source of its own as a deployed one.
func (u *Unit) NeedManaged() error {
	switch module := u.Settings.Module; {
	case module.IsOCI():
		return BadInput("%s takes its module from the address %s: push there, or set module: managed", u.Key, module)
	case module != config.Managed:
		return BadInput("%s takes its module from a path, which is watched: replace that file, or set module: managed", u.Key)
	}
	return nil
}

// Deploy checks a module and makes it the worker's. With a share above 0 it is a canary first, until
// it has run so many messages.
func (u *Unit) Deploy(ctx context.Context, from io.Reader, share float64, needed int, by string) (digest string, err error) {
	if err := cmp.Or(u.NeedManaged(), u.broken); err != nil {
		return "", err
	}
	if t := u.service.Tenant(u.Settings.Tenant); t != nil {
		// An upload is held in memory, so a tenant gets one at a time.
		if err := t.deploying.Acquire(ctx, 1); err != nil {
			return "", err
		}
		defer t.deploying.Release(1)
	}
	wasm, err := source.Read(from, u.ModuleLimit())
	if errors.Is(err, source.ErrTooLarge) && u.moduleSize > 0 {
		return "", u.report(BadInput("module_size: %w", err))
	} else if err != nil {
		return "", InputError{err}
	}
	digest = catalog.Digest(wasm)
	checked, err := u.load(ctx, wasm)
	if err != nil {
		return digest, u.report(fmt.Errorf("%.19s: %w", digest, err))
	}
	defer checked.Close() // until then, its compiled code serves the worker's own load

	version, err := u.service.catalog.PutModule(ctx, wasm)
	if err != nil {
		return digest, err
	}
	_ = u.report(nil)
	defer func() {
		// An error does not say whether the record was written.
		ctx, cancel := context.WithTimeout(u.service.life, syncTimeout)
		defer cancel()
		if d, err := u.service.catalog.Deployment(ctx, u.record); err == nil && !d.Names(version) {
			u.service.catalog.DeleteModule(ctx, version)
		}
	}()
	return digest, u.change(ctx, func(d *catalog.Deployment) error {
		if share > 0 && d.Stable.Digest != "" {
			d.Try(version, share, needed, by)
		} else {
			d.Deploy(version, by)
		}
		return nil
	})
}

// RollBack ends a canary, or returns to an earlier version: the one before, or one whose digest starts with to.
func (u *Unit) RollBack(ctx context.Context, to, by string) error {
	if err := u.NeedManaged(); err != nil {
		return err
	}
	return u.change(ctx, func(d *catalog.Deployment) error { return d.RollBack(to, by) })
}
