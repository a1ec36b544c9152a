package wasmworker

import (
	"errors"
	"time"

	"github.com/wasmworker/wasmworker/sdk/go/internal/hostcall"
)

// DeadLetter returns an error that makes the message a dead letter at once. The reason is a short
// name to group failures by, such as UnknownInvoice; err, which may be nil, describes this one.
func DeadLetter(reason string, err error) error {
	return &verdict{code: hostcall.DeadLetter, reason: reason, err: err}
}

// Drop returns an error that has the message acknowledged, logged and counted as dropped.
func Drop(reason string, err error) error {
	return &verdict{code: hostcall.Drop, reason: reason, err: err}
}

// Retry returns an error that retries the message, as a plain one does, and gives that a reason.
func Retry(reason string, err error) error { return RetryAfter(0, reason, err) }

// RetryAfter is [Retry] with a delay of the handler's choice, up to the worker's retry.max_delay.
func RetryAfter(delay time.Duration, reason string, err error) error {
	return &verdict{code: hostcall.Retry, reason: reason, delay: delay, err: err}
}

type verdict struct {
	code   int32
	reason string
	delay  time.Duration
	err    error
}

func (v *verdict) Unwrap() error { return v.err }

func (v *verdict) Error() string {
	if v.err == nil {
		return v.reason
	}
	return v.err.Error()
}

// settle tells the host what a handler's error says, and returns the verdict.
func settle(err error) int32 {
	if err == nil {
		return hostcall.Ack
	}
	v := &verdict{code: hostcall.Retry}
	errors.As(err, &v)
	hostcall.Host.Explain(v.reason, err.Error())
	if v.delay > 0 {
		hostcall.Host.RetryAfter(milliseconds(v.delay))
	}
	return v.code
}

// milliseconds rounds away from zero, which the host reads as "none" or "never".
func milliseconds(d time.Duration) int64 {
	ms := d.Milliseconds()
	switch rest := d % time.Millisecond; {
	case rest > 0:
		ms++
	case rest < 0:
		ms--
	}
	return ms
}
