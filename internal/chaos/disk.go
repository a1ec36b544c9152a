package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

func (r *round) fillDisk(ctx context.Context) error {
	return steps(ctx, r.fillForAWhile, r.superviseServer)
}

// fillForAWhile fills the disk to the last byte, or to within the broker's reserve.
func (r *round) fillForAWhile(ctx context.Context) error {
	ballast, err := os.Create(filepath.Join(r.site.dataDir, "ballast"))
	if err != nil {
		return err
	}
	defer os.Remove(ballast.Name())
	defer ballast.Close()
	block := make([]byte, 1<<20)
	for range 384 { // most of the way, so that the rest is quick
		if _, err := ballast.Write(block); err != nil {
			return err
		}
	}
	if err := r.load(ctx); err != nil {
		return err
	}
	size := int64(384 << 20)
	for n := 0; err == nil; size += int64(n) {
		n, err = ballast.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		return err
	}
	if pick(r, true, false) {
		if err := ballast.Truncate(size - 4<<20); err != nil {
			return err
		}
	}
	defer pause(ctx, 2*r.moment())
	return r.outage(ctx, 0, r.hosts...) // what the broker frees meanwhile may make it ready again, and rightly
}

// stuckFor is how long a host takes to give up on its server.
const stuckFor = 70 * time.Second

// superviseServer returns once every queue answers. A retry that falls due on a full disk can hang the server, and
// its host must then say so and exit. That is the one end after which a host is started again.
func (r *round) superviseServer(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stuckFor+r.patience)
	defer cancel()
	var silent error
	for ; ctx.Err() == nil; pause(ctx, tick) {
		for _, h := range r.hosts {
			if ended := h.alive(); ended != nil {
				if !strings.Contains(ended.Error(), "the embedded broker is stuck") {
					return ended
				}
				r.logf("%-8s host %s gave up on its server, and is started again", r.site.name, h.name)
				_ = r.stop(h, os.Kill) // which reports that end
				return r.start(ctx, h)
			}
		}
		asking, stop := context.WithTimeout(ctx, 5*time.Second)
		_, silent = r.client.Queues(asking)
		if stop(); silent == nil {
			return nil
		}
	}
	return fmt.Errorf("the server neither answers nor ends: %w", silent)
}
