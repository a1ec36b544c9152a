package nats

import (
	"cmp"
	"context"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/wasmworker/wasmworker/internal/natslink"
)

// A server that syncs every write also syncs for each message that it removes, but only once for a
// purge, and on any server a browser's removals cost a request each. A purge takes a subject and an
// upper bound, and reads every block that has the subject. So publishers give each run of messages a
// subject of its own and number them, and whoever is done with the start of a run purges it.
const (
	runLength = 1000
	// maxRuns bounds what is remembered of runs that never end, since their publisher did.
	maxRuns = 4096
	// maxSingles is how many messages are removed one by one before the rest get another look, by when
	// they may have become the start of a run.
	maxSingles = 256
)

// entry is what it takes to remove a message.
type entry struct {
	seq   uint64
	run   string // its subject, if it has a place
	place int    // from 1
	reply string // where a delivery is acknowledged
	body  uint64 // the sequence number of a spilled body
}

func newStored(subject string, seq uint64, header nats.Header, data []byte) stored {
	m := stored{entry: entry{seq: seq}, subject: subject, header: header, data: data}
	// A message that a plain client copied to the public subject may still have the header.
	if text := header.Get(placeHeader); text != "" && !strings.HasSuffix(subject, ".in") {
		if place, _ := strconv.Atoi(text); place >= 1 && place <= runLength {
			m.run, m.place = subject, place
		}
	}
	return m
}

// runs is what one reader knows of the runs in a queue.
type runs struct {
	mu    sync.Mutex
	known map[string]*run
	// forgot is set once runs were dropped. A place that is missing from the record may then be held.
	forgot bool
}

type run struct {
	gone big.Int // a bit for each place that is removed, or about to be
	upTo int     // every place up to this one is
	seen int
}

func (r *runs) of(e entry) *run {
	known := r.known[e.run]
	if known == nil {
		if r.known == nil || len(r.known) == maxRuns {
			r.known, r.forgot = map[string]*run{}, r.known != nil
		}
		known = &run{}
		r.known[e.run] = known
	}
	return known
}

func (r *run) remove(place int) {
	r.gone.SetBit(&r.gone, place, 1)
	for r.gone.Bit(r.upTo+1) == 1 {
		r.upTo++
	}
}

// passed is for a reader that has been shown, in order, every message that the queue had before e.
// The places that it was not shown are gone.
func (r *runs) passed(e entry) {
	if e.run == "" {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	known := r.of(e)
	if r.forgot {
		return
	}
	for known.seen++; known.seen < e.place; known.seen++ {
		known.remove(known.seen)
	}
}

// finish notes that e is to go, and reports whether all of its run up to it is.
func (r *runs) finish(e entry) bool {
	if e.run == "" {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	known := r.of(e)
	known.remove(e.place)
	if known.upTo == runLength {
		delete(r.known, e.run)
	}
	return known.upTo >= e.place
}

// remove removes entries oldest first, so that none goes before an older one, and returns those that
// it left for the next call. settle finishes a stretch of them, which is gone already if it was purged.
// purgeable says whether a stretch that is the start of its run is worth a purge, and safe from one:
// the server takes a purge to acknowledge every delivery before it, of whatever subject.
func (r *runs) remove(ctx context.Context, b *Broker, c *natslink.Conn, q queue, entries []entry, purgeable func(stretch []entry) bool,
	settle func(stretch []entry, purged bool) error,
) ([]entry, error) {
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.seq, b.seq) })
	for singles := 0; len(entries) > 0 && singles < maxSingles; {
		n, whole := r.stretch(entries)
		stretch := entries[:n]
		entries = entries[n:]
		if whole = whole && b.mayPurge() && purgeable(stretch); whole {
			last := stretch[n-1]
			if _, err := purge(ctx, c, q.stream, purgeRequest{Filter: last.run, Below: last.seq + 1}); err != nil {
				return nil, err
			}
		} else if stretch[0].run != "" {
			singles += n
		}
		if err := settle(stretch, whole); err != nil {
			return nil, err
		}
		if err := q.erase(ctx, c, bodies(stretch)); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// mayPurge is false once the embedded server's disk is down to its reserve. The server deadlocks if the
// disk takes only part of what a purge writes, where a single removal merely fails.
func (b *Broker) mayPurge() bool { return b.folder == nil || b.folder.Roomy() }

// stretch finishes the first n entries: those of one run that are all at its start, or all not.
func (r *runs) stretch(entries []entry) (n int, whole bool) {
	whole = r.finish(entries[0])
	limit := runLength
	if !whole && entries[0].run != "" {
		limit = maxSingles
	}
	for n = 1; n < min(limit, len(entries)) && entries[n].run == entries[0].run; n++ {
		if whole && !r.next(entries[n]) {
			break
		}
		r.finish(entries[n])
	}
	return n, whole
}

// next reports whether all of e's run before it is gone.
func (r *runs) next(e entry) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	known := r.known[e.run]
	return known != nil && known.upTo >= e.place-1
}

func bodies(entries []entry) (seqs []uint64) {
	for _, e := range entries {
		if e.body != 0 {
			seqs = append(seqs, e.body)
		}
	}
	return seqs
}
