// Package service is a running host: it joins a config's broker, sandbox, state store and workers.
package service

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/host"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/state"
	"github.com/wasmworker/wasmworker/worker"
)

// Service is the workers of one config.
type Service struct {
	Broker  broker.Broker
	Runtime *host.Runtime
	Workers []*Worker

	config  *config.Config
	log     *slog.Logger
	store   state.Store
	metrics *prometheus.Registry
	closers []func()
}

// Worker is one worker of a service.
type Worker struct {
	*worker.Worker
	Name, Queue string
}

// New loads every module and connects. No worker takes a message until Start.
func New(ctx context.Context, c *config.Config, log *slog.Logger) (*Service, error) {
	s := &Service{config: c, log: log, metrics: prometheus.NewRegistry()}
	s.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if err := s.open(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Service) open(ctx context.Context) (err error) {
	var closeRuntime func()
	if s.Runtime, closeRuntime, err = NewRuntime(s.config); err != nil {
		return err
	}
	s.closers = append(s.closers, closeRuntime)

	// Modules come first: a bad one is found without the broker.
	names := s.config.WorkerNames()
	modules := make([]*host.Module, len(names))
	for i, name := range names {
		if modules[i], err = s.load(ctx, name); err != nil {
			return fmt.Errorf("workers.%s: %w", name, err)
		}
	}
	b, err := OpenBroker(ctx, s.config, s.log)
	if err != nil {
		return err
	}
	s.Broker = b
	s.closers = append(s.closers, func() { _ = b.Close() })
	for i, name := range names {
		if err := s.add(name, modules[i]); err != nil {
			return InputError{fmt.Errorf("workers.%s.%w", name, err)}
		}
	}
	return nil
}

func (s *Service) load(ctx context.Context, name string) (*host.Module, error) {
	w := s.config.Workers[name]
	var kv host.KV
	if w.NeedsState() != "" {
		if s.store == nil {
			store, err := openStore(ctx, s.config, s.log)
			if err != nil {
				return nil, err
			}
			s.store = store
			s.closers = append(s.closers, func() { _ = store.Close() })
		}
		// The length keeps apart a worker "a" with a key "b/c" and a worker "a/b" with a key "c".
		kv = state.Prefixed(s.store, fmt.Sprintf("kv/%d/%s/", len(name), name))
	}
	module, err := LoadModule(ctx, s.Runtime, name, &w, kv, s.log.With("worker", name, "queue", w.Queue))
	if err == nil {
		s.closers = append(s.closers, func() { _ = module.Close() })
	}
	return module, err
}

func (s *Service) add(name string, module *host.Module) error {
	settings := s.config.Workers[name]
	policy, err := settings.Policy(name)
	if err != nil {
		return err
	}
	policy.Module, policy.Store, policy.Logger = module.Info().Digest, s.store, s.log
	if policy.OrderBy.IsSet() {
		policy.SpillDir, _ = DataFolder(s.config, "tmp") // or else the system's temporary folder
	}
	w, err := worker.New(s.Broker, module, policy)
	if err != nil {
		return err
	}
	s.Workers = append(s.Workers, &Worker{Worker: w, Name: name, Queue: settings.Queue})
	return s.metrics.Register(w)
}

// Start starts every worker, or returns why one cannot. Either way, Drain stops those that run.
func (s *Service) Start(ctx context.Context) error {
	// One worker's output may be another's queue, which only that one knows how to declare.
	for _, w := range s.Workers {
		if err := s.Broker.CreateQueue(ctx, s.config.Queue(w.Queue)); err != nil {
			return fmt.Errorf("workers.%s: %w", w.Name, err)
		}
	}
	for _, w := range s.Workers {
		if err := w.Start(ctx); err != nil {
			return fmt.Errorf("workers.%s: %w", w.Name, err)
		}
	}
	return nil
}

// Drain drains all workers at once, for drain_timeout or until ctx ends.
func (s *Service) Drain(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, s.config.DrainTimeout)
	defer cancel()
	var drains sync.WaitGroup
	for _, w := range s.Workers {
		drains.Go(func() { w.Drain(ctx) })
	}
	drains.Wait()
}

// Close frees everything. The workers must have been drained.
func (s *Service) Close() {
	for _, close := range slices.Backward(s.closers) {
		close()
	}
}
