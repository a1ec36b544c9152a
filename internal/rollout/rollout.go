// Package rollout changes a worker's module while messages run, and tries a new one on a share first.
package rollout

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/host"
)

// Module is the part of a loaded module that a rollout needs. After Close begins, Handle returns
// host.ErrClosed; Close itself waits for the messages that are running.
type Module interface {
	Handle(ctx context.Context, m *abi.Message) (abi.Result, error)
	Close() error
}

// Handler gives each message to the present module. Its zero value has none, and must not be given any.
type Handler struct {
	lineup   atomic.Pointer[lineup]
	retiring sync.WaitGroup
}

type lineup struct {
	stable Module
	trial  *Trial
}

// Set makes these the modules of new messages, and takes them over. Those that they replace are
// closed once their messages have finished. It has one caller at a time.
func (h *Handler) Set(stable Module, trial *Trial) {
	next := &lineup{stable, trial}
	old := h.lineup.Swap(next)
	for _, module := range old.modules() {
		if !slices.Contains(next.modules(), module) {
			h.retiring.Go(func() { _ = module.Close() }) // nothing can be done about memory that will not unmap
		}
	}
}

func (l *lineup) modules() (modules []Module) {
	if l != nil && l.stable != nil {
		modules = append(modules, l.stable)
	}
	if l != nil && l.trial != nil {
		modules = append(modules, l.trial.Canary)
	}
	return modules
}

// Close closes every module. No message may come after it.
func (h *Handler) Close() {
	h.Set(nil, nil)
	h.retiring.Wait()
}

// Handle runs a message.
func (h *Handler) Handle(ctx context.Context, m *abi.Message) (abi.Result, error) {
	l := h.lineup.Load()
	if l.trial == nil {
		return h.onStable(ctx, m)
	}
	if rand.Float64() >= l.trial.Share || l.trial.concluded.Load() {
		result, err := h.onStable(ctx, m)
		if err == nil {
			l.trial.countStable(result.Verdict == abi.Ack)
		}
		return result, err
	}
	tried, err := l.trial.Canary.Handle(ctx, m)
	if err == nil && tried.Verdict == abi.Ack {
		l.trial.countCanary(nil, true)
		return tried, nil
	}
	// Whatever else the canary says is not believed: the stable module has the last word.
	result, again := h.onStable(ctx, m)
	if result.CPU, result.Blocked = result.CPU+tried.CPU, result.Blocked+tried.Blocked; err == nil && again == nil {
		l.trial.countCanary(&tried, result.Verdict == abi.Ack)
	}
	return result, again
}

func (h *Handler) onStable(ctx context.Context, m *abi.Message) (abi.Result, error) {
	for {
		l := h.lineup.Load()
		result, err := l.stable.Handle(ctx, m)
		if !errors.Is(err, host.ErrClosed) || h.lineup.Load() == l { // or else it was replaced as the message came
			return result, err
		}
	}
}
