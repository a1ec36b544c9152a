package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"sync"
	"time"

	"github.com/wasmworker/wasmworker/host"
	"github.com/wasmworker/wasmworker/internal/catalog"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/journal"
	"github.com/wasmworker/wasmworker/internal/notify"
	"github.com/wasmworker/wasmworker/internal/rollout"
	"github.com/wasmworker/wasmworker/internal/source"
	"github.com/wasmworker/wasmworker/internal/state"
	"github.com/wasmworker/wasmworker/internal/telemetry"
	"github.com/wasmworker/wasmworker/worker"
)

// A Unit is one worker on this host, with its modules and all else that serves it.
type Unit struct {
	Spec
	Journal *journal.Journal

	service  *Service
	log      *slog.Logger
	sandbox  host.Settings
	handler  rollout.Handler
	worker   *worker.Worker
	source   source.Source // nil for a managed module
	notifier *notify.Notifier
	broken   error // why it could not be made; it then only says so
	billed   catalog.Usage

	life   context.Context
	retire context.CancelFunc
	wake   chan struct{}
	after  <-chan struct{} // closed when the unit that it replaces has been drained
	done   chan struct{}

	loading     sync.Mutex // held while modules change; stable and trial may be read under it too
	loadErr     error      // why the source's module, or refusedBlob, will not load
	refusedBlob string

	switching sync.Mutex // held while the worker starts or drains

	mu                sync.Mutex
	deployment        catalog.Deployment
	stable            *host.Module
	trial             *trial
	running, declared bool
	moduleErr         error // why the latest module was not taken
	startErr          error
	abortStart        context.CancelFunc
}

func (s *Service) newUnit(spec Spec, tenant *Tenant, replaced *Unit) *Unit {
	u := &Unit{Spec: spec, Journal: new(journal.Journal), service: s, wake: make(chan struct{}, 1), done: make(chan struct{})}
	u.life, u.retire = context.WithCancel(s.life)
	if replaced != nil {
		if u.after = replaced.done; replaced.tenantID == spec.tenantID {
			u.Journal = replaced.Journal
		}
	}
	var lines slog.Handler = slog.NewMultiHandler(s.Log.Handler(), slog.NewJSONHandler(u.Journal, nil))
	if tenant != nil {
		lines = tenant.logRate.Wrap(lines)
	}
	u.log = slog.New(lines).With("worker", spec.Key, "queue", spec.Settings.Queue)
	if spec.refused != "" {
		u.broken = errors.New(spec.refused)
	} else if err := u.assemble(tenant, slog.New(lines)); err != nil {
		u.broken = InputError{err}
	}
	return u
}

func (u *Unit) assemble(tenant *Tenant, log *slog.Logger) (err error) {
	s, w := u.service, &u.Settings
	store, client := s.catalog.Store, http.DefaultClient
	if u.sandbox, err = w.Sandbox(u.Name); err != nil {
		return err
	}
	u.sandbox.Logger, u.sandbox.Output, u.sandbox.WrapHTTP = u.log, int64(u.output), telemetry.WrapHTTP(s.tracer)
	var handler worker.Handler = &u.handler
	if tenant != nil {
		store, client, u.sandbox.Group = tenant.kv, &http.Client{Transport: tenantTransport{s, tenant}}, tenant.group
		handler = confined{u, handler}
	}
	if w.Allow.KV {
		// The length keeps apart a worker "a" with a key "b/c" and a worker "a/b" with a key "c".
		u.sandbox.KV = state.Prefixed(store, fmt.Sprintf("kv/%d/%s/", len(u.Name), u.Name))
	}

	policy, err := w.Policy(u.Key)
	if err != nil {
		return err
	}
	policy.Module, policy.Store, policy.DLQServed, policy.Logger = u.digest, store, u.dlqServed, log
	policy.Tracer, policy.System = s.tracer, "nats"
	if s.Config().Broker.Kind() == config.RabbitMQ {
		policy.System = "rabbitmq"
	}
	if policy.OrderBy.IsSet() {
		policy.SpillDir, _ = DataFolder(s.Config(), "tmp") // or else the system's temporary folder
	}
	if w.Notify != "" {
		u.notifier = &notify.Notifier{
			URL: w.Notify, Client: client, Log: u.log, About: notify.Post{Worker: u.Key, Queue: w.Queue, Owner: w.Owner},
			Depth: func(ctx context.Context) int64 { return u.worker.Depths(ctx).DeadLetters },
			Store: s.catalog.Store, Key: "notify/" + u.record,
		}
		policy.OnDeadLetter = u.notifier.DeadLetter
	}
	if u.source, err = u.newSource(client, tenant == nil); err != nil {
		return err
	}
	u.worker, err = worker.New(s.Broker, handler, policy)
	return err
}

// retryEvery is how often a unit tries again what has failed.
const retryEvery = 2 * time.Second

// live keeps the unit as it should be, until it is retired.
func (u *Unit) live() {
	defer close(u.done)
	defer u.free()
	if u.after != nil {
		<-u.after
	}
	if u.broken != nil {
		u.log.Error("the worker cannot run", "error", u.broken)
		<-u.life.Done()
		return
	}
	if u.notifier != nil {
		u.notifier.Start()
		defer u.notifier.Stop()
	}
	defer u.service.meter.read(u)
	defer u.stop()
	for u.life.Err() == nil {
		_ = u.switchOver(u.life) // a pause must not wait for a slow registry
		err := errors.Join(u.refresh(u.life), u.switchOver(u.life))
		var again <-chan time.Time
		if u.source != nil {
			again = time.After(u.source.Every())
		} else if err != nil {
			again = time.After(retryEvery)
		}
		select {
		case <-u.wake:
		case <-again:
		case <-u.life.Done():
		}
	}
}

func (u *Unit) free() {
	u.retire()
	u.loading.Lock()
	defer u.loading.Unlock()
	if u.source != nil {
		u.source.Close()
	}
	u.handler.Close()
}

func (u *Unit) nudge() {
	select {
	case u.wake <- struct{}{}:
	default:
	}
}

// Deployment returns how the worker has been steered, as this host last read it.
func (u *Unit) Deployment() catalog.Deployment {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.deployment
}

func (u *Unit) steer(d catalog.Deployment) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !reflect.DeepEqual(d, u.deployment) {
		u.deployment = d
		u.nudge()
	}
}

// switchOver starts or drains the worker, whichever it should be.
func (u *Unit) switchOver(ctx context.Context) (err error) {
	u.switching.Lock()
	defer u.switching.Unlock()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	u.mu.Lock()
	active := u.service.serving.Load() && u.life.Err() == nil && isClosed(u.after)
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

// isClosed is true of nil too.
func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return c == nil
	}
}

// Settle returns once this host has done what the catalog says for the worker, or has failed to.
func (u *Unit) Settle(ctx context.Context) {
	if u.after != nil {
		select {
		case <-u.after:
		case <-ctx.Done():
		}
	}
	if u.broken == nil {
		_ = u.refresh(u.life) // its status has both errors
		_ = u.switchOver(u.life)
	}
}
