package worker

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/wasmworker/wasmworker/broker"
)

// A note is something about a message that must outlive the host, while the message itself stays
// unacknowledged and so cannot carry it. Notes wait in a queue of their own beside the work queue:
// that is the one place which every host shares, with no state store and no lasting disk.
//
// Its JSON is stored data. Fields may be added, but not changed.
type note struct {
	ID       string    `json:"id"`
	Message  string    `json:"message"` // a fingerprint
	Kind     string    `json:"kind"`
	Time     time.Time `json:"time"` // when it was written or, for a requeue, when the next run is due
	Requeues int       `json:"requeues,omitempty"`
	Lane     string    `json:"lane,omitempty"` // a hash of an ordered message's key; a note with none is of any
}

// The kinds of note.
const (
	noteStart   = "start"   // the handler is running, beside other messages
	noteAlone   = "alone"   // the handler is running, alone
	noteRequeue = "requeue" // an ordered message failed, and waits in place
	noteBurst   = "burst"   // redelivered messages are running with no notes of their own
)

const (
	noteLife  = 30 * 24 * time.Hour // then its message is taken to be long gone
	notesLag  = time.Second         // how old a reading may be, and how long erasures gather
	eraseLife = time.Minute         // how long to look for a note that another host's reading may hide
)

func notesQueue(queue string) string {
	sum := sha256.Sum256([]byte(queue))
	return broker.InternalPrefix + "notes." + hex.EncodeToString(sum[:8])
}

// fingerprint names a delivery's message, the same on every host and at every redelivery.
func (j *job) fingerprint() string {
	if j.hash == "" {
		h := sha256.New()
		fmt.Fprintf(h, "%q %q ", j.delivery.ID, j.delivery.Header(HeaderRequeues))
		h.Write(j.delivery.Body)
		j.hash = hex.EncodeToString(h.Sum(nil)[:16])
	}
	return j.hash
}

// notes writes, reads and erases the notes of one queue.
type notes struct {
	broker Broker
	sender *sender
	queue  string

	sweeping chan struct{} // a lock that can be waited for under a context
	wake     chan struct{} // there is something to erase

	mu      sync.Mutex
	seen    map[string][]note // by fingerprint
	seenAt  time.Time
	erasing map[string]time.Time // ids, with when their erasure was asked for
}

func newNotes(b Broker, s *sender, queue string) *notes {
	return &notes{
		broker: b, sender: s, queue: queue,
		sweeping: make(chan struct{}, 1), wake: make(chan struct{}, 1), erasing: map[string]time.Time{},
	}
}

// write returns once the broker has the note. Even after an error it may have it.
func (n *notes) write(ctx context.Context, j *job, kind string, at time.Time, requeues int) (note, error) {
	written := note{ID: NewID(), Message: j.fingerprint(), Kind: kind, Time: at.UTC(), Requeues: requeues}
	if kind == noteRequeue {
		written.Lane = j.place.lane()
	}
	body, err := json.Marshal(written)
	if err == nil {
		err = n.sender.send(ctx, broker.Publication{To: broker.Address{Queue: n.queue}, Message: broker.Message{Body: body}})
	}
	return written, err
}

// read returns the notes on a job's message.
func (n *notes) read(ctx context.Context, j *job) ([]note, error) {
	err := n.sender.trouble.persist(ctx, func() error { return n.sweep(ctx, time.Now().Add(-notesLag)) }, func(err error) {
		n.sender.log.Error("cannot read the notes on redelivered messages; trying again", "error", err)
	})
	n.mu.Lock()
	defer n.mu.Unlock()
	if err != nil || len(n.seen) == 0 {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(n.seen[j.fingerprint()]), func(found note) bool {
		return !n.erasing[found.ID].IsZero()
	}), nil
}

// forget makes the next read ask the broker.
func (n *notes) forget() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.seenAt = time.Time{}
}

// erase removes notes soon.
func (n *notes) erase(notes ...note) {
	if len(notes) == 0 {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, old := range notes {
		n.erasing[old.ID] = time.Now()
	}
	n.nudge()
}

func (n *notes) nudge() {
	select {
	case n.wake <- struct{}{}:
	default:
	}
}

// flush removes now what erase was given. What it cannot remove is tried again later.
func (n *notes) flush(ctx context.Context) {
	n.mu.Lock()
	waiting := len(n.erasing)
	n.mu.Unlock()
	if waiting > 0 {
		_ = n.sweep(ctx, time.Now())
	}
}

// eraseInBackground flushes whenever erasures have gathered, and a last time when it is stopped.
func (n *notes) eraseInBackground() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var eraser sync.WaitGroup
	eraser.Go(func() {
		for {
			select {
			case <-n.wake:
			case <-ctx.Done():
				return
			}
			if pause := (backoff{next: notesLag}); pause.wait(ctx) == nil {
				n.flush(ctx)
			}
		}
	})
	return func() {
		cancel()
		eraser.Wait()
		n.flushInGrace()
	}
}

func (n *notes) flushInGrace() {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	n.flush(ctx)
}

// sweep reads the whole queue and removes what is to be erased, unless a sweep that began after
// since has done so.
func (n *notes) sweep(ctx context.Context, since time.Time) error {
	if n.seenSince(since) {
		return nil
	}
	select {
	case n.sweeping <- struct{}{}:
		defer func() { <-n.sweeping }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if n.seenSince(since) {
		return nil
	}

	began, seen := time.Now(), map[string][]note{}
	var erased []string
	err := n.broker.Browse(ctx, n.queue, broker.BrowseOptions{Owned: true, Shared: true}, func(d *broker.Delivery) (broker.Removal, error) {
		var found note
		readable := json.Unmarshal(d.Body, &found) == nil
		n.mu.Lock()
		defer n.mu.Unlock()
		if !readable || began.Sub(found.Time) > noteLife || !n.erasing[found.ID].IsZero() {
			erased = append(erased, found.ID)
			return broker.Remove(), nil
		}
		// A note whose confirm was lost is there twice, and counts once.
		if !slices.ContainsFunc(seen[found.Message], func(other note) bool { return other.ID == found.ID }) {
			seen[found.Message] = append(seen[found.Message], found)
		}
		return nil, nil
	})
	if errors.Is(err, broker.ErrNotFound) {
		err = n.sender.declare(ctx, n.queue)
	}

	n.mu.Lock()
	defer n.mu.Unlock()
	if err == nil {
		n.seen, n.seenAt = seen, began
		for _, id := range erased {
			delete(n.erasing, id)
		}
		for id, asked := range n.erasing {
			if began.Sub(asked) > eraseLife {
				delete(n.erasing, id)
			}
		}
	}
	if len(n.erasing) > 0 {
		n.nudge()
	}
	return err
}

func (n *notes) seenSince(t time.Time) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.seenAt.After(t)
}
