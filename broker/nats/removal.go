package nats

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/natslink"
)

type removal struct {
	entry
	when broker.Removal
}

// remove waits for each removal in turn, and carries them out together whenever it would have to wait.
func (l *look) remove(ctx context.Context, removals <-chan removal) error {
	var due []entry
	var failure error
	flush := func() {
		err := l.erase(ctx, due)
		due, failure = due[:0], errors.Join(failure, l.q.fail(err))
	}
	for failure == nil {
		r, open, _ := await(ctx, removals, &due, flush)
		if !open {
			break
		}
		if err, _, ended := await(ctx, r.when, &due, flush); ended {
			break
		} else if err != nil {
			failure = errors.Join(failure, err)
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
	purgeable := func(stretch []entry) bool { return l.whole && len(stretch) > 1 }
	for len(entries) > 0 {
		left, err := natslink.Call(ctx, l.b.link, func(c *natslink.Conn) ([]entry, error) {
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
