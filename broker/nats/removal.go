package nats

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/natslink"
)

type removal struct {
	entry
	when broker.Removal
}

// remove waits for each removal in turn, and carries them out together whenever it would have to wait. A
// failure ends the look, but what has been asked for by then is still done.
func (l *look) remove(ctx context.Context, removals <-chan removal) (failure error) {
	var due []entry
	fail := func(err error) {
		if failure = cmp.Or(failure, err); err != nil {
			l.failed.Store(true)
		}
	}
	flush := func() {
		if err := l.erase(ctx, due); err != nil {
			l.keep(due[0].seq)
			fail(l.q.fail(err))
		}
		due = due[:0]
	}
	for {
		r, open, _ := await(ctx, removals, &due, flush)
		if !open {
			break
		}
		if err, _, ended := await(ctx, r.when, &due, flush); ended {
			break
		} else if err != nil {
			l.keep(r.seq)
			fail(err)
		} else if due = append(due, r.entry); len(due) >= pageLength {
			flush()
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	flush()
	return failure
}

// await receives from c. If that takes more than a moment, it flushes what is due meanwhile.
func await[T any](ctx context.Context, c <-chan T, due *[]entry, flush func()) (value T, open, ended bool) {
	select {
	case value, open = <-c:
		return value, open, false
	default:
	}
	var moment <-chan time.Time
	if len(*due) > 0 {
		moment = time.After(syncPause)
	}
	for {
		select {
		case value, open = <-c:
			return value, open, false
		case <-moment:
			flush()
		case <-ctx.Done():
			return value, false, true
		}
	}
}

func (l *look) erase(ctx context.Context, entries []entry) error {
	entries = slices.Clone(entries)
	for len(entries) > 0 {
		left, err := natslink.Call(ctx, l.b.link, func(c *natslink.Conn) ([]entry, error) {
			purgeable := func(stretch []entry) bool {
				return l.whole && len(stretch) > 1 && l.harmless(ctx, c, stretch[len(stretch)-1].seq)
			}
			return l.runs.remove(ctx, l.b, c, l.q, entries, purgeable, func(stretch []entry, purged bool) error {
				if purged {
					return nil
				}
				seqs := make([]uint64, len(stretch))
				for i, e := range stretch {
					seqs[i] = e.seq
				}
				return l.q.erase(ctx, c, seqs)
			})
		})
		if err != nil {
			return err
		}
		entries = left
	}
	return nil
}

// harmless reports whether a purge up to a message can make no consumer forget an older one. A consumer
// may come at any moment, and a cluster would then delete what it forgot, so there none is risked.
func (l *look) harmless(ctx context.Context, c *natslink.Conn, to uint64) bool {
	if to < l.firstKept.Load() {
		return true
	}
	info, err := streamInfo(ctx, c, l.q.stream, "")
	return err == nil && info.State.Consumers == 0 && c.ConnectedClusterName() == ""
}
