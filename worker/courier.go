package worker

import (
	"errors"
	"sync"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/batch"
)

// errHandedOver is what a step returns for a job that a courier will conclude.
var errHandedOver = errors.New("handed over")

// couriers are a short cut for the usual results, which need one publication: an output, a retry or a
// dead letter. Thousands of jobs can wait for their confirms, and a goroutine for each costs more than
// all else that is done for them. A courier tries once, and leaves any failure to carryOut.
//
// There is one for each of the three queues, so that a queue that is slow holds up no other.
type couriers struct {
	session *session
	to      map[abi.Verdict]*batch.Queue[*parcel]
}

type parcel struct {
	job         *job
	result      abi.Result
	decision    decision
	publication [1]broker.Publication
	confirm     <-chan error
}

// spareParcels have been delivered. They would be a tenth of a busy worker's garbage.
var spareParcels = sync.Pool{New: func() any { return new(parcel) }}

func newCouriers(s *session) *couriers {
	c := &couriers{session: s, to: map[abi.Verdict]*batch.Queue[*parcel]{}}
	for _, action := range []abi.Verdict{abi.Ack, abi.Retry, abi.DeadLetter} {
		sent := batch.New(&s.runners, c.conclude)
		c.to[action] = batch.New(&s.runners, func(parcels []*parcel) {
			for _, p := range parcels {
				p.confirm = s.sender.start(s.settling, p.publication[:])
				sent.Add(p)
			}
			clear(parcels)
		})
	}
	return c
}

// take reports whether it has taken the job over. The caller must then not touch it again.
func (c *couriers) take(j *job, result *abi.Result) bool {
	if c == nil || j.spared || len(result.Published) > 0 {
		return false
	}
	s := c.session
	var publication broker.Publication
	d := decide(result, j.requeues(), s.config.Retry, s.config.OnCrash)
	switch {
	case result.Verdict == abi.Ack && s.hasOutput(result):
		publication = s.output(j, result)
	case d.action == abi.Retry:
		publication = s.nextRun(j, d.delay)
	case d.action == abi.DeadLetter && s.config.DLQ != "":
		publication = j.copyTo(s.config.DLQ)
		s.explain(publication.Headers, j, d, result, maxText)
	default:
		return false
	}
	j.runner = nil // which keeps its place
	p := spareParcels.Get().(*parcel)
	p.job, p.result, p.decision, p.publication[0] = j, *result, d, publication
	c.to[d.action].Add(p)
	return true
}

func (c *couriers) conclude(parcels []*parcel) {
	s := c.session
	for i, p := range parcels {
		parcels[i] = nil
		if await(s.settling, p.confirm) == nil {
			s.conclude(p.job, p.decision, nil)
			*p = parcel{}
			spareParcels.Put(p)
			continue
		}
		if s.settling.Err() == nil {
			s.sender.failures.Add(1)
		}
		s.runners.Go(func() {
			d, err := s.carryOut(p.job, p.result)
			s.conclude(p.job, d, err)
		})
	}
}
