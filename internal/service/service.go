// Package service is a running host. It joins the broker, the sandbox and the state store, and keeps
// its workers as the config and the catalog say that they should be.
package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/errgroup"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/host"
	"github.com/wasmworker/wasmworker/internal/catalog"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/source"
	"github.com/wasmworker/wasmworker/internal/telemetry"
)

// Service is one host.
type Service struct {
	Broker  broker.Broker
	Runtime *host.Runtime
	Log     *slog.Logger

	catalog catalog.Catalog
	tracer  trace.Tracer
	watcher *source.Watcher
	meter   meter
	closers []func()

	roster      atomic.Pointer[roster]
	reconciling sync.Mutex
	reloading   atomic.Bool // which loads modules, so that the roster can fall behind the catalog
	serving     atomic.Bool // between Start and Drain

	life       context.Context // of all that runs in the background
	end        context.CancelFunc
	force      context.Context // cuts every drain short
	background sync.WaitGroup
}

// A roster is what a host runs at one moment. It is replaced, never changed.
type roster struct {
	config  *config.Config
	units   map[string]*Unit
	tenants map[string]*Tenant
}

// Connect returns a service that only knows the config and reaches its broker. It runs nothing, and is
// what the commands on queues and dead letters need when no host is up.
func Connect(ctx context.Context, c *config.Config, log *slog.Logger) (*Service, error) {
	b, err := openBroker(ctx, c, log)
	if err != nil {
		return nil, err
	}
	s := &Service{Broker: b, Log: log, closers: []func(){func() { _ = b.Close() }}}
	s.life, s.end = context.WithCancel(context.Background())
	r := &roster{config: c, units: map[string]*Unit{}}
	for _, spec := range configured(c) {
		r.units[spec.Key] = &Unit{Spec: spec}
	}
	s.roster.Store(r)
	return s, nil
}

// New connects and loads the config's modules. No worker takes a message until Start. When force
// ends, drains stop waiting for the messages that still run.
func New(ctx, force context.Context, c *config.Config, log *slog.Logger) (*Service, error) {
	s, err := Connect(ctx, c, log)
	if err != nil {
		return nil, err
	}
	s.force = force
	s.roster.Store(&roster{config: c})
	if err := s.open(ctx, c); err != nil {
		s.Close()
		return nil, err
	}
	s.background.Go(s.followCatalog)
	s.background.Go(s.keepBooks)
	return s, nil
}

func (s *Service) open(ctx context.Context, c *config.Config) (err error) {
	var done func()
	if s.tracer, done, err = telemetry.Start(ctx, s.Log); err != nil {
		return InputError{err}
	}
	s.closers = append(s.closers, done)
	if s.Runtime, done, err = NewRuntime(c); err != nil {
		return err
	}
	s.watcher = source.NewWatcher()
	s.closers = append(s.closers, done, s.watcher.Close)
	if s.catalog.Store, err = openStore(ctx, c, s.Log); err != nil {
		return err
	}
	s.closers = append(s.closers, func() { _ = s.catalog.Store.Close() }, s.closeBooks)
	return s.reconcile(ctx, c)
}

// Config returns the config that is in force.
func (s *Service) Config() *config.Config { return s.roster.Load().config }

// Units returns the workers, by key.
func (s *Service) Units() []*Unit {
	return slices.SortedFunc(maps.Values(s.roster.Load().units), func(a, b *Unit) int { return strings.Compare(a.Key, b.Key) })
}

// Unit returns the worker of a key, or nil.
func (s *Service) Unit(key string) *Unit { return s.roster.Load().units[key] }

// Start starts every worker that has a module and is not paused. It fails if one of the config's
// cannot start; a tenant's is tried again instead. Either way, Drain stops those that run.
func (s *Service) Start(ctx context.Context) error {
	// One worker's output may be another's queue, which only that one knows how to declare.
	for _, u := range s.Units() {
		if !u.Submitted && u.Settings.OrderBy != "" {
			if err := s.Broker.CreateQueue(ctx, s.Queue(u.Settings.Queue)); err != nil {
				return fmt.Errorf("workers.%s: %w", u.Key, err)
			}
		}
	}
	s.serving.Store(true)
	var starts errgroup.Group
	starts.SetLimit(32)
	for _, u := range s.Units() {
		starts.Go(func() error {
			if err := u.switchOver(ctx); err != nil && !u.Submitted {
				return fmt.Errorf("workers.%s: %w", u.Key, err)
			}
			return nil
		})
	}
	return starts.Wait()
}

// Started reports whether the time is between Start and Drain.
func (s *Service) Started() bool { return s.serving.Load() }

// Drain drains all workers at once, for drain_timeout.
func (s *Service) Drain() {
	s.serving.Store(false)
	var drains sync.WaitGroup
	for _, u := range s.Units() {
		drains.Go(u.stop)
	}
	drains.Wait()
}

// Queue describes a queue as its worker needs it. One that has none here may get one elsewhere.
func (s *Service) Queue(name string) broker.Queue {
	if u := s.Serving(name); u != nil {
		return u.Settings.Queues()[0]
	}
	return broker.Queue{Name: name}
}

// Serving returns the worker of a queue, or nil.
func (s *Service) Serving(queue string) *Unit {
	for _, u := range s.roster.Load().units {
		if u.Settings.Queue == queue {
			return u
		}
	}
	return nil
}

// ErrNoStore is something that must outlast the host, where there is nowhere to keep it.
var ErrNoStore = InputError{errors.New("this needs a state store, and RabbitMQ has none; set state.url to a redis:// or nats:// address that all hosts share, or to embedded for a single host")}

func (s *Service) needStore() error {
	if s.Config().State.URL == "" {
		return ErrNoStore
	}
	return nil
}

// Stop ends what the service does in the background, such as a pull or a compilation that a request waits for.
func (s *Service) Stop() { s.end() }

// Close drains the workers that still run, and frees everything.
func (s *Service) Close() {
	s.end()
	s.background.Wait()
	for _, close := range slices.Backward(s.closers) {
		close()
	}
}
