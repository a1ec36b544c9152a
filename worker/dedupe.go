package worker

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"sync"
	"time"

	"github.com/wasmworker/wasmworker/abi"
)

// Store is where the hosts of a queue keep its dedupe records.
type Store interface {
	// Set gives a key a value that expires after ttl.
	Set(ctx context.Context, key string, value []byte, ttl time.Duration) error
	// Swap is a Set that happens only if the key holds old. A nil value, old or new, is an absent key.
	// If it does not happen, Swap returns what the key holds.
	Swap(ctx context.Context, key string, old, value []byte, ttl time.Duration) (swapped bool, current []byte, err error)
}

// dedupe skips a message whose key has been acknowledged. While a message runs, its key holds a
// claim, which makes other copies wait and runs out if the host dies. Only an acknowledgement turns
// the claim into a record, so a message that failed never hides its own retry or another copy.
type dedupe struct {
	*session
	next step
}

const claimLease = 6 * time.Second

// recorded is the value of an acknowledged key. Any other value is a claim.
var recorded = []byte("done")

// duplicate is the decision for a message that was skipped.
var duplicate = decision{action: abi.Ack, reason: "Duplicate", delay: -1}

func (d dedupe) step(j *job) (decision, error) {
	text := d.config.DedupeBy.of(j)
	if text == "" || j.invalid != nil {
		return d.next(j)
	}
	j.stepAside()
	c := &claim{store: d.config.Store, key: dedupeKey(d.config.Queue, text), token: []byte(NewID())}
	switch isDuplicate, err := d.take(c); {
	case err == nil && isDuplicate && j.delivery.Header(HeaderReplayed) != "":
		return d.next(j) // someone asked for this one to run
	case err != nil || isDuplicate:
		return duplicate, err
	}

	c.keep(d.settling)
	outcome, err := d.next(j)
	c.stopKeeping()
	if err == nil && (outcome.action == abi.Ack || outcome.action == abi.Drop) {
		// If this is cut short the work is still done, and a later copy is the lesser harm.
		_ = d.persist(d.settling, func() error { return c.store.Set(d.settling, c.key, recorded, d.config.Dedupe) })
	} else {
		_, _, _ = c.store.Swap(d.settling, c.key, c.token, nil, 0) // or else the lease runs out
	}
	return outcome, err
}

func dedupeKey(queue, text string) string {
	sum := sha256.Sum256([]byte(queue + "\x00" + text))
	return "dedupe/" + base64.RawURLEncoding.EncodeToString(sum[:18])
}

// take waits until the key is claimed for this job, or turns out to be recorded.
func (d dedupe) take(c *claim) (isDuplicate bool, err error) {
	for pause := (backoff{next: 2 * time.Millisecond, most: 250 * time.Millisecond}); ; {
		if err := d.intake.Err(); err != nil {
			return false, err
		}
		var claimed bool
		var current []byte
		err := d.persist(d.intake, func() (err error) {
			// Not under intake: a drain must not leave a claim that nobody knows of.
			claimed, current, err = c.store.Swap(d.handling, c.key, nil, c.token, claimLease)
			return err
		})
		if err != nil || claimed || bytes.Equal(current, c.token) { // a try whose answer was lost
			return false, err
		}
		if bytes.Equal(current, recorded) {
			return true, nil
		}
		_ = pause.wait(d.intake)
	}
}

func (d dedupe) persist(ctx context.Context, try func() error) error {
	return d.sender.trouble.persist(ctx, func() error {
		if err := try(); err != nil {
			return fmt.Errorf("dedupe: %w", err)
		}
		return nil
	}, func(err error) {
		d.log.Error("cannot dedupe; holding the message and trying again", "error", err)
	})
}

// A claim is one job's lease on a key.
type claim struct {
	store Store
	key   string
	token []byte

	mu    sync.Mutex
	timer *time.Timer // nil once it is no longer kept
}

// keep renews the lease until stopKeeping.
func (c *claim) keep(ctx context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timer = time.AfterFunc(claimLease/3, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.timer == nil {
			return
		}
		c.timer.Reset(claimLease / 3)
		ctx, cancel := context.WithTimeout(ctx, claimLease/3)
		defer cancel()
		if kept, current, err := c.store.Swap(ctx, c.key, c.token, c.token, claimLease); err == nil && !kept && current == nil {
			_, _, _ = c.store.Swap(ctx, c.key, nil, c.token, claimLease) // it ran out while the store was away
		}
	})
}

func (c *claim) stopKeeping() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timer.Stop()
	c.timer = nil
}
