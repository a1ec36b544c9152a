// Package worker decides what happens to each message of a queue: it decodes the envelope, runs a
// [Handler], and retries, dead-letters or acknowledges as the verdict and the policy say. A message
// leaves its queue only after the broker has confirmed whatever takes its place.
//
// It knows brokers only by their contract and handlers only by their interface, so a handler may be
// a sandboxed module or plain Go.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/wasmworker/wasmworker/broker"
)

// Broker is the part of the broker contract that a worker uses. If it is also a [broker.Delayer] it
// holds retries back; otherwise they return at once.
type Broker interface {
	broker.Topology
	broker.Publisher
	broker.Subscriber
	broker.Inspector
}

// Worker serves one queue. It is a [prometheus.Collector] of its own metrics.
type Worker struct {
	config  Config
	broker  Broker
	handler Handler
	log     *slog.Logger
	notes   *notes
	sender  *sender
	pace    *pace    // nil without a rate
	breaker *breaker // nil without one
	depths  depths
	metrics

	mu      sync.Mutex
	shift   *shift // nil while stopped
	problem error  // why a started worker has no subscription
}

// New returns a worker that has not started.
func New(b Broker, h Handler, config Config) (*Worker, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	d, delays := b.(broker.Delayer)
	if delays && config.Retry.MaxDelay > d.MaxDelay() {
		return nil, fmt.Errorf("retry.max_delay: this broker holds a message for at most %s", d.MaxDelay())
	}
	if config.Logger == nil {
		config.Logger = slog.Default()
	}
	w := &Worker{config: config, broker: b, handler: h}
	w.log = config.Logger.With("worker", config.Name, "queue", config.Queue)
	w.sender = &sender{broker: b, delays: delays, queues: config.Queues(), log: w.log, failures: &w.count[publishErrors]}
	w.notes = newNotes(b, w.sender, notesQueue(config.Queue))
	if config.Rate > 0 {
		w.pace = newPace(w)
	}
	if config.Breaker != nil {
		w.breaker = &breaker{Breaker: *config.Breaker, log: w.log}
	}
	w.initMetrics()
	return w, nil
}

// A shift is the time from Start to the end of Drain. It has one subscription after another.
type shift struct {
	phases
	over chan struct{}
}

// Start makes what the worker needs on the broker and begins to take messages. From then until
// Drain, the worker recovers from the broker's failures by itself. ctx bounds only this call.
func (w *Worker) Start(ctx context.Context) error {
	w.mu.Lock()
	if w.shift != nil {
		w.mu.Unlock()
		return errors.New("the worker has already started")
	}
	s := &shift{phases: newPhases(), over: make(chan struct{})}
	w.shift, w.problem = s, errors.New("starting")
	w.mu.Unlock()

	sub, err := w.subscribe(ctx)
	if err != nil {
		w.count[startFailed].Add(1)
		w.end(s)
		return err
	}
	w.depths.mu.Lock()
	w.countDeadLetters(ctx) // before anyone's browsing can hide them
	w.depths.mu.Unlock()
	w.count[started].Add(1)
	w.log.Info("worker started", "concurrency", w.config.Concurrency)
	go w.serve(s, sub)
	return nil
}

// serve runs one subscription after another until the intake ends.
func (w *Worker) serve(s *shift, sub broker.Subscription) {
	defer w.end(s)
	stopErasing := w.notes.eraseInBackground()
	for sub != nil {
		newSession(w, sub, &s.phases).run()
		if s.intake.Err() != nil {
			break
		}
		w.setProblem(fmt.Errorf("the subscription ended: %w", cmp.Or(sub.Err(), context.Canceled)))
		w.log.Warn("subscription ended", "error", sub.Err())
		sub = w.resubscribe(s.intake)
	}
	stopErasing()
	w.count[stopped].Add(1)
	w.log.Info("worker stopped")
}

func (w *Worker) end(s *shift) {
	s.endSettling()
	w.mu.Lock()
	w.shift = nil
	w.mu.Unlock()
	close(s.over)
}

// resubscribe returns nil if ctx ends first.
func (w *Worker) resubscribe(ctx context.Context) broker.Subscription {
	var last string
	for pause := newBackoff(); pause.wait(ctx) == nil; {
		sub, err := w.subscribe(ctx)
		if err == nil {
			w.log.Info("subscribed again")
			return sub
		}
		if err.Error() != last && ctx.Err() == nil {
			last = err.Error()
			w.log.Warn("cannot subscribe; will keep trying", "error", err)
		}
	}
	return nil
}

func (w *Worker) subscribe(ctx context.Context) (sub broker.Subscription, err error) {
	defer func() { w.setProblem(err) }()
	c := &w.config
	if err := w.Declare(ctx); err != nil {
		return nil, err
	}
	options := broker.SubscribeOptions{Prefetch: c.Concurrency, Hold: c.Timeout}
	if c.OrderBy.IsSet() {
		options.Exclusive, options.Prefetch = true, OrderWindow
	}
	return w.broker.Subscribe(ctx, c.Queue, options)
}

// Declare makes the queues and bindings that the worker needs, as Start does. An exchange that is
// missing is made as a topic exchange, which also matches exact keys.
func (w *Worker) Declare(ctx context.Context) error {
	b, c := w.broker, &w.config
	for _, queue := range c.Queues() {
		if err := b.CreateQueue(ctx, queue); err != nil {
			return err
		}
	}
	for _, binding := range c.Bindings {
		if err := b.CreateExchange(ctx, binding.Exchange, broker.Topic); err != nil {
			return err
		}
		if err := b.Bind(ctx, c.Queue, binding.Exchange, binding.Key); err != nil {
			return err
		}
	}
	return nil
}

// Drain stops the intake, gives back what was only prefetched, and waits for what is running. When
// ctx ends, that is stopped and given back too. No requeue is counted for either. The worker can
// then be started again.
func (w *Worker) Drain(ctx context.Context) {
	w.mu.Lock()
	s := w.shift
	w.mu.Unlock()
	if s != nil {
		s.drain(ctx, s.over)
	}
}

func (w *Worker) setProblem(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.problem = err
}

// Health returns nil while the worker takes messages and the broker takes what it sends.
func (w *Worker) Health() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.shift == nil:
		return errors.New("stopped")
	case w.shift.intake.Err() != nil:
		return errors.New("draining")
	case w.problem != nil:
		return w.problem
	}
	return w.sender.trouble.cause()
}

// BreakerOpen reports whether the worker has stopped starting messages because nearly all fail.
func (w *Worker) BreakerOpen() bool { return w.breaker.isOpen() }

// Empty reports whether, at this moment, the worker holds no message, its queue has none, and no
// retry is on its way. A message in transit to a running worker may be missed.
func (w *Worker) Empty(ctx context.Context) (bool, error) {
	before := w.count[received].Load()
	if w.held.Load() > 0 {
		return false, nil
	}
	// A retry moves from pending to the queue, so ask in that order.
	if d, ok := w.broker.(broker.Delayer); ok {
		if pending, err := d.Pending(ctx, w.config.Queue); pending || err != nil {
			return false, err
		}
	}
	info, err := w.broker.Queue(ctx, w.config.Queue)
	return err == nil && info.Ready == 0 && info.Unacknowledged <= 0 && w.count[received].Load() == before, err
}
