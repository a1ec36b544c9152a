package worker

import (
	"context"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/envelope"
)

// A job is one delivery on its way through the worker.
type job struct {
	delivery  *broker.Delivery
	envelope  envelope.Envelope
	message   abi.Message
	wraps     bool  // a copy goes in an envelope
	anonymous bool  // it came with no id, and was given one
	invalid   error // why the handler must not see it

	place  *place          // in an ordered worker
	runner *runner         // nil once it has stepped aside
	module string          // the digest of the module that ran it
	hash   string          // see fingerprint
	notes  []note          // to erase when it is acknowledged
	probe  bool            // it runs to test an open breaker
	spared bool            // its failure costs no attempt
	traced context.Context // the handler's, with its span; nil while tracing is off
}

func newJob(d *broker.Delivery, bytes bool) *job {
	j := &job{delivery: d}
	j.decode(bytes)
	return j
}

// requeues is how often the message has been requeued so far.
func (j *job) requeues() int { return j.message.Attempt - 1 }

// nextCount is the requeue count of the job's next run.
func (j *job) nextCount() int {
	if j.spared {
		return j.requeues()
	}
	return j.requeues() + 1
}
