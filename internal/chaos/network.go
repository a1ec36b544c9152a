package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

var bothWays = []string{"upstream", "downstream"}

// sever breaks the wires of some hosts under load, and lays new ones after an outage.
func (r *round) sever(ctx context.Context, length time.Duration, harm func(*wire) error) error {
	hosts, err := r.some(), r.load(ctx)
	for _, h := range hosts {
		err = errors.Join(err, harm(h.wire))
	}
	if err == nil {
		err = r.outage(ctx, length, hosts...)
	}
	for _, h := range hosts {
		err = errors.Join(err, h.wire.replace())
	}
	return err
}

func (r *round) cut(ctx context.Context) error {
	return r.sever(ctx, r.moment(), func(w *wire) error {
		w.cut()
		return nil
	})
}

// silence drops what is sent, one way or both, and closes nothing. A long one outlasts every
// heartbeat and lease, so that another host takes over.
func (r *round) silence(ctx context.Context) error {
	length, directions := pick(r, 0, 0, r.longSilence), pick(r, bothWays, bothWays[:1], bothWays[1:])
	return r.sever(ctx, length, func(w *wire) error { return w.poison("timeout", `"timeout":0`, directions...) })
}

// slow delays all that is sent. Half of the time the wire is then cut, with much still on its way.
func (r *round) slow(ctx context.Context) error {
	hosts, err := r.some(), r.load(ctx)
	latency, snap := pick(r, 50, 200, 600), pick(r, true, false)
	for _, h := range hosts {
		err = errors.Join(err, h.wire.poison("latency", fmt.Sprintf(`"latency":%d,"jitter":%d`, latency, latency/2), bothWays...))
	}
	pause(ctx, time.Second+r.moment())
	for _, h := range hosts {
		if snap {
			err = errors.Join(err, h.wire.replace())
		} else {
			h.wire.cure(ctx)
		}
	}
	return err
}
