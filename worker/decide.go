package worker

import (
	"cmp"
	"math"
	"time"

	"github.com/wasmworker/wasmworker/abi"
)

// Retry says how often and when a failed message runs again.
type Retry struct {
	Max      int // requeues, so one run fewer than the most there can be
	Delay    time.Duration
	Backoff  Backoff
	MaxDelay time.Duration // also bounds a delay that the handler chooses
}

// Backoff is how the delay grows with the requeue count.
type Backoff string

// The kinds of backoff.
const (
	Fixed       Backoff = "fixed"       // delay
	Linear      Backoff = "linear"      // delay × count
	Exponential Backoff = "exponential" // delay × 2^(count-1)
)

// delay returns the wait before the run that follows requeue number count.
func (r Retry) delay(count int) time.Duration {
	factor := 1.0
	switch r.Backoff {
	case Linear:
		factor = float64(count)
	case Exponential:
		factor = math.Exp2(float64(min(count-1, 64)))
	}
	if delay := float64(r.Delay) * factor; delay < float64(r.MaxDelay) {
		return time.Duration(delay)
	}
	return r.MaxDelay
}

// A decision is what the worker does about a result. Its action is never a crash.
type decision struct {
	action      abi.Verdict
	reason      string
	description string
	delay       time.Duration // of a retry
}

// decide applies the policy to the result of a message that has been requeued so many times.
func decide(result *abi.Result, requeues int, retry Retry, onCrash abi.Verdict) decision {
	d := decision{action: result.Verdict, reason: result.Reason, description: result.Description}
	if d.action < abi.Ack || d.action > abi.Drop {
		d.action, d.reason = onCrash, cmp.Or(d.reason, abi.ReasonTrap)
	}
	switch {
	case d.action == abi.DeadLetter:
		d.reason = cmp.Or(d.reason, abi.ReasonRejected)
	case d.action == abi.Retry && requeues >= retry.Max:
		d = decision{action: abi.DeadLetter, reason: abi.ReasonAttemptLimit, description: d.failure()}
	case d.action == abi.Retry && result.Verdict == abi.Retry && result.RetryAfter > 0:
		d.delay = min(result.RetryAfter, retry.MaxDelay)
	case d.action == abi.Retry:
		d.delay = retry.delay(requeues + 1)
	}
	return d
}

// failure joins the reason and the description.
func (d decision) failure() string {
	if d.reason != "" && d.description != "" {
		return d.reason + ": " + d.description
	}
	return cmp.Or(d.reason, d.description, "the handler asked for a retry and gave no cause")
}
