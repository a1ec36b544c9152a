package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/host"
	"github.com/wasmworker/wasmworker/internal/catalog"
	"github.com/wasmworker/wasmworker/internal/rollout"
)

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
			t = &trial{module: module, blob: d.Canary.Blob, Trial: rollout.Trial{Canary: module, Share: d.Canary.Share, Needed: d.Canary.Needed, Concluded: func() {
				u.nudge()
				time.AfterFunc(rollout.Ripening, u.nudge)
			}}}
		}
	}
	changed := stable != u.stable || t != u.trial
	if changed || err != nil || u.lacking { // or else what a deploy was refused for stays in the status
		_ = u.report(err)
	}
	if u.lacking = err != nil; changed {
		u.install(stable, t)
	}
	return errors.Join(err, concluding)
}

func (u *Unit) loadStored(ctx context.Context, v catalog.Version) (*host.Module, error) {
	if u.refusal.digest == v.Digest && u.refusal.err != nil && !u.refusal.due() {
		return nil, u.refusal.err
	}
	wasm, err := u.service.catalog.Module(ctx, v)
	if err != nil {
		return nil, err
	}
	module, err := u.load(ctx, wasm)
	if err != nil {
		err = fmt.Errorf("%s: %w", v.Digest, err)
	}
	return module, u.refusal.note(v.Digest, err)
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

// excuse spares a message whose results a canary wrote and the broker would not take.
func (u *Unit) excuse(module string, failure *abi.Result) bool {
	u.mu.Lock()
	t, byStable := u.trial, module == digestOf(u.stable)
	u.mu.Unlock()
	if t != nil && (byStable || module == t.module.Digest()) {
		t.Undelivered(!byStable, failure)
	}
	return !byStable
}

// A trial is a canary that this host runs.
type trial struct {
	rollout.Trial
	module *host.Module
	blob   string
}
