package worker

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/singleflight"

	"github.com/wasmworker/wasmworker/broker"
)

// A sender publishes until the broker has confirmed. While a destination is missing or full, the
// original stays unacknowledged and the worker says that it is not healthy.
type sender struct {
	broker    Broker
	delays    bool           // the broker can hold a message back
	queues    []broker.Queue // how to make the worker's own queues again
	log       *slog.Logger
	failures  *atomic.Int64
	trouble   trouble
	declaring singleflight.Group
}

// send returns nil once all is confirmed. It fails only when ctx ends or no later try could succeed.
func (s *sender) send(ctx context.Context, publications ...broker.Publication) error {
	var final error
	err := s.trouble.persist(ctx, func() (err error) {
		if publications, err = s.try(ctx, publications); isFinal(err, publications) {
			final = err
			return nil
		}
		return err
	}, func(err error) {
		s.log.Error("cannot publish; holding the message and trying again", "error", err)
	})
	return errors.Join(err, final)
}

// isFinal reports whether the first of the failed publications is past helping. A missing queue can
// be made, but nothing says of what kind a missing exchange was.
func isFinal(err error, failed []broker.Publication) bool {
	return neverTaken(err) || errors.Is(err, broker.ErrNoRoute) ||
		errors.Is(err, broker.ErrNotFound) && failed[0].To.Queue == ""
}

// try publishes once, and returns those that failed with the error of the first.
func (s *sender) try(ctx context.Context, publications []broker.Publication) (failed []broker.Publication, first error) {
	if err := ctx.Err(); err != nil {
		return publications, err
	}
	confirms := make([]<-chan error, len(publications))
	for i := range publications {
		confirms[i] = s.start(ctx, publications[i:i+1])
	}
	for i, confirm := range confirms {
		err := await(ctx, confirm)
		if queue := publications[i].To.Queue; queue != "" && errors.Is(err, broker.ErrNotFound) && s.declare(ctx, queue) == nil {
			err = await(ctx, s.start(ctx, publications[i:i+1]))
		}
		if err != nil {
			s.failures.Add(1)
			if failed = append(failed, publications[i]); first == nil {
				first = err
			}
		}
	}
	return failed, first
}

// start publishes once, and returns the confirm.
func (s *sender) start(ctx context.Context, publications []broker.Publication) <-chan error {
	for i := range publications {
		if publications[i].Frozen = true; !s.delays {
			publications[i].Delay = 0
		}
	}
	return s.broker.Publish(ctx, publications...)
}

func await(ctx context.Context, confirm <-chan error) error {
	select {
	case err := <-confirm:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// declare makes a queue that was found missing, once for all who found that together.
func (s *sender) declare(ctx context.Context, name string) error {
	queue := broker.Queue{Name: name}
	if i := slices.IndexFunc(s.queues, func(q broker.Queue) bool { return q.Name == name }); i >= 0 {
		queue = s.queues[i]
	}
	_, err, _ := s.declaring.Do(name, func() (any, error) { return nil, s.broker.CreateQueue(ctx, queue) })
	return err
}
