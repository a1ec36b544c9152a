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
	wake   chan struct{}   // there may be a new module
	rouse  chan struct{}   // it may be time to start or to drain
	after  <-chan struct{} // closed when the unit that it replaces has been drained
	done   chan struct{}

	loading sync.Mutex // held while modules change; stable and trial may be read under it too
	refusal refusal
	lacking bool // it could not load what the catalog names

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
	u := &Unit{Spec: spec, Journal: new(journal.Journal), service: s, wake: make(chan struct{}, 1), rouse: make(chan struct{}, 1), done: make(chan struct{})}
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
		handler = confined{u, tenant, handler}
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
	if policy.Excuse = u.excuse; tenant != nil {
		policy.OnDelay = tenant.backlog.Delayed
	}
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

// live keeps the unit as it should be, until it is retired.
func (u *Unit) live() {
	defer close(u.done)
	defer u.dropPulled()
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
	// Two loops, so that a pause never waits for a slow registry or compiler.
	var loading sync.WaitGroup
	defer loading.Wait()
	loading.Go(func() {
		u.repeat(u.wake, func() time.Duration {
			if err := u.refresh(u.life); u.source == nil {
				return retryAfter(err)
			}
			return u.source.Every()
		})
	})
	u.repeat(u.rouse, func() time.Duration { return retryAfter(u.switchOver(u.life)) })
	u.stop()
}

// repeat runs step at each signal, and after the time that it returns, unless that is 0.
func (u *Unit) repeat(signals <-chan struct{}, step func() time.Duration) {
	for u.life.Err() == nil {
		var again <-chan time.Time
		if wait := step(); wait > 0 {
			again = time.After(wait)
		}
		select {
		case <-signals:
		case <-again:
		case <-u.life.Done():
		}
	}
}

func retryAfter(err error) time.Duration {
	if err == nil {
		return 0
	}
	return 2 * time.Second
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

func (u *Unit) nudge() { signal(u.wake) }

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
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
		signal(u.rouse)
	}
}
