package service

import (
	"context"
	"time"

	"github.com/wasmworker/wasmworker/internal/wait"
)

// switchOver starts or drains the worker, whichever it should be.
func (u *Unit) switchOver(ctx context.Context) (err error) {
	if u.broken != nil {
		return nil
	}
	u.switching.Lock()
	defer u.switching.Unlock()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	u.mu.Lock()
	active := u.service.serving.Load() && u.life.Err() == nil && (u.after == nil || wait.Over(u.after))
	wanted := active && u.stable != nil && !u.deployment.Paused
	running := u.running
	u.abortStart = cancel
	u.mu.Unlock()
	switch {
	case wanted && !running:
		err = u.worker.Start(ctx)
	case running && !wanted:
		patience, cancel := context.WithTimeout(u.service.force, u.service.Config().DrainTimeout)
		defer cancel()
		u.worker.Drain(patience)
	case active && !u.declared: // its messages must have somewhere to wait
		err = u.worker.Declare(ctx)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if err != nil && u.startErr == nil && ctx.Err() == nil && (u.Submitted || u.after != nil) {
		u.log.Warn("cannot start; will keep trying", "error", err)
	}
	u.running, u.declared, u.startErr = wanted && err == nil, u.declared || active && err == nil, err
	return err
}

// stop drains a worker that is no longer wanted, without waiting for a start that hangs.
func (u *Unit) stop() {
	u.mu.Lock()
	if u.abortStart != nil {
		u.abortStart()
	}
	u.mu.Unlock()
	_ = u.switchOver(u.life) // only a start can fail
}

// Settle returns once this host has done what the catalog says for the worker, or has failed to.
func (u *Unit) Settle(ctx context.Context) {
	if u.after != nil {
		select {
		case <-u.after:
		case <-ctx.Done():
		}
	}
	if u.broken == nil && (u.source == nil || u.digest() == "" && !u.Deployment().Paused) {
		_ = u.refresh(u.life) // its status has both errors
	}
	_ = u.switchOver(u.life)
}
