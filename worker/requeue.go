package worker

import (
	"cmp"
	"errors"
	"maps"
	"strconv"
	"time"

	"github.com/wasmworker/wasmworker/broker"
)

// ReasonRequeueFailed marks the dead letter of a message whose retry the broker would never take.
const ReasonRequeueFailed = "RequeueFailed"

// sendCopy sends the worker's queue a copy of a job with its count raised by one.
func (s *session) sendCopy(j *job, delay time.Duration) error {
	j.stepAside()
	copied := s.nextRun(j, delay)
	err := s.sender.send(s.settling, copied)
	if j.wraps && errors.Is(err, broker.ErrTooLarge) {
		// The envelope took the body over the broker's limit. The body as it came did fit.
		copied.Body, copied.Headers[HeaderRequeues] = j.delivery.Body, strconv.Itoa(j.nextCount())
		return s.sender.send(s.settling, copied)
	}
	return err
}

// nextRun returns that copy, which the caller must send.
func (s *session) nextRun(j *job, delay time.Duration) broker.Publication {
	if delay > 0 && s.config.OnDelay != nil {
		s.config.OnDelay(delay)
	}
	copied := j.copyTo(s.config.Queue)
	copied.Delay = delay
	if !j.wraps {
		copied.Headers[HeaderRequeues] = strconv.Itoa(j.nextCount())
		return copied
	}
	e := j.envelope
	e.Requeues, e.MessageID, e.TraceID, e.EnqueuedAt = j.nextCount(), j.message.ID, j.message.TraceID, j.message.EnqueuedAt
	if e.EnqueuedAt.IsZero() {
		e.EnqueuedAt = time.Now()
	}
	copied.Body = e.Encode()
	delete(copied.Headers, HeaderRequeues)
	return copied
}

// copyTo returns the job's delivery as a publication whose headers may be changed.
func (j *job) copyTo(queue string) broker.Publication {
	p := broker.Publication{To: broker.Address{Queue: queue}, Message: j.delivery.Message}
	if len(j.message.ID) <= maxName { // an envelope's id can be longer than a broker's
		p.ID = cmp.Or(p.ID, j.message.ID)
	}
	p.Headers = make(map[string]any, len(j.delivery.Headers))
	maps.Copy(p.Headers, j.delivery.Headers)
	return p
}

// maxName is the longest id that every broker takes.
const maxName = 255
