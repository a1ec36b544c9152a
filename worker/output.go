package worker

import (
	"cmp"
	"errors"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/broker"
)

// ReasonPublishFailed is the failure of a message whose handler published what cannot be delivered.
const ReasonPublishFailed = "PublishFailed"

// sendResults has the broker confirm the output and the publications of an ack. If it never will,
// the attempt has failed after all, and the result that is returned says so.
func (s *session) sendResults(j *job, result abi.Result) (abi.Result, error) {
	var publications []broker.Publication
	if s.hasOutput(&result) {
		publications = append(publications, s.output(j, &result))
	}
	for i := range result.Published {
		publications = append(publications, j.offspring(i+1, &result.Published[i]))
	}
	if len(publications) == 0 {
		return result, nil
	}
	j.stepAside()
	sent := s.traceSending(j, publications)
	err := s.sender.send(s.settling, publications...)
	sent(err)
	switch {
	case err == nil || s.settling.Err() != nil:
		return result, err
	case errors.Is(err, broker.ErrTooLarge):
		return abi.Result{Verdict: abi.Crash, Reason: abi.ReasonOutputLimit, Description: err.Error()}, nil
	default:
		return abi.Result{Verdict: abi.Retry, Reason: ReasonPublishFailed, Description: err.Error()}, nil
	}
}

func (s *session) hasOutput(result *abi.Result) bool {
	return s.config.Output != "" && len(result.Output) > 0
}

func (s *session) output(j *job, result *abi.Result) broker.Publication {
	return j.offspring(0, &abi.Publication{Queue: s.config.Output, Body: result.Output})
}

// offspringSpace is the UUID name space of derived ids. Consumers dedupe by them, so it never changes.
var offspringSpace = uuid.MustParse("6f1d3c0a-52b4-4e67-9a38-0c7be1a4d925")

// offspring returns the nth thing that a job sends. Its id is the same in every run of the message,
// and differs between the queues that one message was fanned out to.
func (j *job) offspring(n int, p *abi.Publication) broker.Publication {
	headers := make(map[string]any, len(p.Headers))
	for _, name := range []string{headerTraceParent, headerTraceState} {
		if value := j.delivery.Header(name); value != "" {
			headers[name] = value
		}
	}
	for _, f := range p.Headers {
		headers[f.Name] = f.Value
	}
	name := []byte(strconv.Itoa(n) + "\x00" + j.message.Queue + "\x00" + j.message.ID)
	return broker.Publication{
		To:    broker.Address{Queue: p.Queue, Exchange: p.Exchange, Key: p.RoutingKey},
		Delay: p.Delay,
		Message: broker.Message{
			ID:            uuid.NewSHA1(offspringSpace, name).String(),
			CorrelationID: cmp.Or(p.CorrelationID, j.message.CorrelationID),
			ContentType:   p.ContentType,
			Priority:      p.Priority,
			Timestamp:     time.Now(),
			Headers:       headers,
			Body:          p.Body,
		},
	}
}
