package worker

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/broker"
)

// A Handler gives a message its verdict. It must stop soon after ctx ends. An error from a handler
// that was not stopped counts as a retry, and a panic as a crash.
type Handler interface {
	Handle(ctx context.Context, m *abi.Message) (abi.Result, error)
}

// HandlerFunc makes a function a Handler.
type HandlerFunc func(ctx context.Context, m *abi.Message) (abi.Result, error)

// Handle calls f.
func (f HandlerFunc) Handle(ctx context.Context, m *abi.Message) (abi.Result, error) {
	return f(ctx, m)
}

// Config describes a worker. Start from [DefaultConfig]: a zero is taken at its word.
type Config struct {
	Name        string
	Queue       string
	Bindings    []Binding
	Bytes       bool // the payload is opaque, and is never checked or wrapped
	Concurrency int
	// Timeout is the longest that the handler runs. The handler enforces it; the worker needs it to
	// tell the broker how long a delivery may be held.
	Timeout       time.Duration
	Retry         Retry
	MaxDeliveries int         // how many hosts may die with a message
	OnCrash       abi.Verdict // Retry, DeadLetter or Drop
	DLQ           string      // "" drops dead letters, with an error in the log
	Output        string      // the queue for the handler's output; "" discards it
	// Module, if set, names the handler in a dead letter that it never saw.
	Module func() string

	OrderBy  Key
	SpillDir string // where an ordered worker puts waiting bodies that memory should not hold

	Dedupe   time.Duration // how long an acknowledged key is remembered; 0 is off
	DedupeBy Key
	Store    Store // needed by Dedupe

	Rate    float64  // starts a second, of all hosts together; 0 is no limit
	Breaker *Breaker // nil is none

	// DLQServed says that a worker consumes the dead letters, so its consumer is nobody browsing.
	DLQServed bool
	// OnDelay, if set, hears of each retry that the broker holds back, and that no count of a queue sees.
	OnDelay func(delay time.Duration)
	// Excuse, if set, is told when a module acknowledged a message but its results could not be
	// delivered. If it returns true, the message runs again at once at no cost in attempts.
	Excuse func(module string, failure *abi.Result) bool
	// OnDeadLetter, if set, hears of each dead letter that the broker has confirmed. It must not block.
	OnDeadLetter func(id, reason, description string)

	Tracer trace.Tracer // nil is off
	System string       // the kind of broker, for spans
	Logger *slog.Logger
}

// A Binding routes what is published to an exchange, under a key that matches, to the worker's queue.
type Binding struct {
	Exchange, Key string
}

// DefaultConfig returns the defaults for a worker of a queue.
func DefaultConfig(queue string) Config {
	return Config{
		Name:          queue,
		Queue:         queue,
		Concurrency:   4,
		Timeout:       30 * time.Second,
		Retry:         Retry{Max: 5, Delay: 2 * time.Second, Backoff: Linear, MaxDelay: time.Hour},
		MaxDeliveries: 10,
		OnCrash:       abi.Retry,
		DLQ:           queue + ".dlq",
		DedupeBy:      KeyID,
		Logger:        slog.Default(),
	}
}

// MaxConcurrency is the most messages that one worker runs at once.
const MaxConcurrency = 10_000

func (c *Config) check() error {
	switch {
	case c.Queue == "":
		return errors.New("the queue has no name")
	case c.Concurrency < 1 || c.Concurrency > MaxConcurrency:
		return errors.New("concurrency must be from 1 to 10000")
	case c.MaxDeliveries < 1:
		return errors.New("max_deliveries must be at least 1")
	case c.DLQ == c.Queue || c.Output == c.Queue:
		return errors.New("dlq and output must not be the worker's own queue: messages would loop for ever")
	case c.OnCrash != abi.Retry && c.OnCrash != abi.DeadLetter && c.OnCrash != abi.Drop:
		return errors.New("on_crash must be retry, dead_letter or drop")
	case c.Breaker != nil && (c.Breaker.FailureRate <= 0 || c.Breaker.FailureRate > 1 || c.Breaker.Runs < 1 || c.Breaker.Pause <= 0):
		return errors.New("breaker needs a failure rate above 0 and up to 1, a window and a pause")
	case c.Dedupe > 0 && c.Store == nil:
		return errors.New("dedupe needs a state store")
	}
	return nil
}

// Queues returns the queues that the worker needs, its own first.
func (c *Config) Queues() []broker.Queue {
	queues := []broker.Queue{
		{Name: c.Queue, Ordered: c.OrderBy.IsSet(), Retries: true, Hold: c.Timeout},
		{Name: notesQueue(c.Queue)},
	}
	for _, name := range []string{c.DLQ, c.Output} {
		if name != "" {
			queues = append(queues, broker.Queue{Name: name})
		}
	}
	return queues
}
