package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/broker"
)

// serveJob is the whole life of a message in the worker.
func (s *session) serveJob(j *job) {
	if d, err := s.step(j); !errors.Is(err, errHandedOver) {
		s.conclude(j, d, err)
	}
}

// conclude acknowledges a job whose decision has been carried out, and gives back any other.
func (s *session) conclude(j *job, d decision, err error) {
	if err != nil {
		s.release(j)
		return
	}
	s.record(j, d)
	s.line.finish(j)
}

// attempt is the plain step: run, decide, and have the broker confirm what follows from that.
func (s *session) attempt(j *job) (decision, error) {
	result, err := s.judge(j)
	if err != nil {
		return decision{}, err
	}
	if s.couriers.take(j, &result) {
		return decision{}, errHandedOver
	}
	return s.carryOut(j, result)
}

func (s *session) carryOut(j *job, result abi.Result) (_ decision, err error) {
	if result.Verdict == abi.Ack {
		if result, err = s.sendResults(j, result); err != nil {
			return decision{}, err
		}
		if result.Verdict != abi.Ack && s.config.Excuse != nil && s.config.Excuse(j.module, new(result)) {
			j.spared = true
			d := decision{action: abi.Retry, reason: result.Reason, description: result.Description}
			if err = s.line.requeue(j, d); !neverTaken(err) {
				return d, err
			}
			j.spared = false
		}
	}
	d := decide(&result, j.requeues(), s.config.Retry, s.config.OnCrash)
	if j.spared {
		// It goes behind the others, so that one bad message is not every probe.
		d = decision{action: abi.Retry, reason: result.Reason, description: result.Description, delay: min(2*s.breaker.Pause, s.config.Retry.MaxDelay)}
	}
	if d.action == abi.Retry {
		if err = s.line.requeue(j, d); !neverTaken(err) {
			return d, err
		}
		d = decision{action: abi.DeadLetter, reason: ReasonRequeueFailed, description: fmt.Sprintf("%v, after %s", err, d.failure())}
	}
	if d.action == abi.DeadLetter {
		err = s.sendDeadLetter(j, d, &result)
	}
	return d, err
}

// judge returns the handler's result, or the host's where the handler must not run.
func (s *session) judge(j *job) (abi.Result, error) {
	j.spared = false
	if err := s.takeSlot(j); err != nil {
		return abi.Result{}, err
	}
	if j.delivery.Redelivered && j.invalid == nil {
		return s.deaths.watch(j)
	}
	defer s.slots.Release(1)
	if j.invalid != nil {
		return Invalid(j.invalid), nil
	}
	return s.runHandler(j)
}

// takeSlot waits until the concurrency, the breaker and the rate all let a job start.
func (s *session) takeSlot(j *job) error {
	for {
		if err := s.slots.Acquire(s.intake, 1); err != nil || j.invalid != nil {
			return err
		}
		if s.breaker == nil {
			break
		}
		wait := s.breaker.admit(j, time.Now())
		if wait == nil {
			break
		}
		s.slots.Release(1) // a probe that must run alone needs them all
		wait(s.intake)
	}
	if s.pace != nil {
		if err := s.pace.wait(s.intake); err != nil {
			s.slots.Release(1)
			return err
		}
	}
	return nil
}

// runHandler runs the handler in a slot that the caller holds.
func (s *session) runHandler(j *job) (abi.Result, error) {
	s.inFlight.Add(1)
	began := time.Now()
	result, err := handleSafely(cmp.Or(j.traced, s.handling), s.handler, &j.message)
	took := time.Since(began)
	s.inFlight.Add(-1)
	if err != nil {
		if s.handling.Err() != nil {
			return abi.Result{}, err
		}
		result = abi.Result{Verdict: abi.Retry, Description: err.Error()}
	}
	if s.observe(&result, took); j.runner != nil {
		// Runners that queue for the CPU would take each other for slow. A native handler tells no times.
		j.runner.took = max(cmp.Or(result.CPU+result.Blocked, took), s.prefetch.least)
	}
	j.module = result.Module
	j.spared = s.breaker != nil && s.breaker.observe(j, result.Verdict, began.Add(took))
	s.prefetch.observe(began, took, len(j.delivery.Body)+abi.FieldsSize(j.message.Headers)+len(result.Output))
	return result, nil
}

func handleSafely(ctx context.Context, h Handler, m *abi.Message) (result abi.Result, err error) {
	defer func() {
		if p := recover(); p != nil {
			result = abi.Result{Reason: abi.ReasonTrap, Description: fmt.Sprint("panic: ", p), Stack: string(debug.Stack())}
		}
	}()
	return h.Handle(ctx, m)
}

// neverTaken reports whether the broker will refuse a publication however often it is sent.
func neverTaken(err error) bool {
	return errors.Is(err, broker.ErrTooLarge) || errors.Is(err, broker.ErrInvalid) || errors.Is(err, broker.ErrUnsupported)
}
