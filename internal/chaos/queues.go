package main

import (
	"context"
	"errors"
	"net/http"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/chaos/script"
)

// The victim gets messages only from a fault, which waits for them to end. So a deletion takes none
// with it but those that were sent as forfeit.
var (
	blocker  = message{queue: victim, Script: script.Script{Call: "/"}}
	retried  = message{queue: victim, Script: script.Script{Fails: 1}}
	rejected = message{queue: victim, Script: script.Script{Reject: true}}
)

// burst is more than the 32 stuck messages that would stop a RabbitMQ delay queue.
const burst = 100

func (r *round) awaitVictim(ctx context.Context, from int) error {
	return r.await(ctx, "the victim's messages to end", func(context.Context) error {
		return unless(r.settled(from, func(m *message) bool { return m.queue == victim }), "some have not")
	})
}

// insist sends new batches until one is confirmed, and returns it.
func (r *round) insist(ctx context.Context, n int, m message) (batch []message, err error) {
	err = r.await(ctx, "a confirm from "+m.queue, func(ctx context.Context) error {
		batch = copies(n, m)
		return r.send(ctx, r.client, 0, batch)
	})
	return batch, err
}

// probeRetries checks that the retries of the plain worker come back. It is called while a fault
// lasts, and the fault is not mended before they have, so the check needs no clock.
func (r *round) probeRetries(ctx context.Context) error {
	probes, err := r.insist(ctx, 20, message{queue: plain, Script: script.Script{Fails: 2}})
	if err != nil {
		return err
	}
	return r.await(ctx, "another worker's retries", func(context.Context) error {
		return unless(r.settled(probes[0].N, func(m *message) bool { return m.N <= probes[len(probes)-1].N }), "they are held up")
	})
}

// probeVictim checks that the victim deals with messages of a kind.
func (r *round) probeVictim(ctx context.Context, m message) error {
	batch, err := r.insist(ctx, burst, m)
	if err != nil {
		return err
	}
	return r.awaitVictim(ctx, batch[0].N)
}

func (r *round) delete(ctx context.Context, queue string) error {
	if pick(r, true, false) && len(r.site.nodes) > 0 {
		return r.site.deleteBare(ctx, queue)
	}
	ctx, cancel := context.WithTimeout(ctx, r.patience)
	defer cancel()
	return r.command("", r.site.urls).Run(ctx, "", "queue", "delete", "--yes", queue).Err()
}

// deleteQueue deletes the victim's queue while retries are on their way to it.
func (r *round) deleteQueue(ctx context.Context) error {
	doomed := message{queue: victim, forfeit: true, Script: script.Script{Fails: maxRequeues, Wait: 500}}
	return steps(ctx,
		func(ctx context.Context) error { return r.send(ctx, r.client, 0, copies(burst, doomed)) },
		r.load,
		func(ctx context.Context) error { return r.delete(ctx, victim) },
		r.probeRetries,
		func(ctx context.Context) error { return r.probeVictim(ctx, retried) })
}

func (r *round) deleteDLQ(ctx context.Context) error {
	return steps(ctx, r.load,
		func(ctx context.Context) error { return r.delete(ctx, victimDeadLetters) },
		func(ctx context.Context) error { return r.probeVictim(ctx, rejected) },
		r.probeRetries)
}

// whileFull limits a queue, and runs fill. Other retries must then come back, and once the limit is
// lifted all that the victim was sent must end.
func (r *round) whileFull(ctx context.Context, queue string, release func(), fill func(context.Context) error) error {
	from := r.next()
	lift, err := r.site.limit(ctx, queue)
	if err == nil {
		err = steps(ctx, fill, r.load, r.probeRetries)
		err = errors.Join(err, lift())
	}
	if release(); err != nil {
		return err
	}
	return errors.Join(r.awaitVictim(ctx, from), r.probeVictim(ctx, retried))
}

// fillQueue blocks the victim until its queue is full, and then has delayed messages fall due for it.
func (r *round) fillQueue(ctx context.Context) error {
	return r.whileFull(ctx, victim, r.gate.shut(), func(ctx context.Context) error {
		err := r.await(ctx, "the queue to be full", func(ctx context.Context) error {
			return unless(errors.Is(r.send(ctx, r.client, 0, copies(burst, blocker)), broker.ErrRefused), "it takes more")
		})
		if err != nil {
			return err
		}
		return r.send(ctx, r.client, retryDelay, copies(2*burst, retried))
	})
}

func (r *round) fillDLQ(ctx context.Context) error {
	r.neglect.Lock()
	return r.whileFull(ctx, victimDeadLetters, r.neglect.Unlock, func(ctx context.Context) error {
		return r.await(ctx, "/readyz to admit the fault", func(ctx context.Context) error {
			if err := r.send(ctx, r.client, 0, copies(20, rejected)); err != nil {
				return err
			}
			return answers(ctx, "/readyz", http.StatusServiceUnavailable, r.hosts)
		})
	})
}
