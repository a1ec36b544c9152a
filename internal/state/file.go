package state

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"go.etcd.io/bbolt"

	"github.com/wasmworker/wasmworker/internal/wait"
)

// The embedded store is a bbolt file, and not a stream of the embedded broker, which would keep every
// key in memory and sync once for each that expires. A process has the file open only for one batch,
// so any number of them share it, and none needs to serve the others.
var (
	// valuesBucket has a record under keyMark and each key; bbolt takes no empty one.
	valuesBucket = []byte("values")
	// sweepBucket has, under the same name, the key at which the search for expired records goes on.
	sweepBucket = []byte("sweep")
)

const (
	keyMark = "k"
	// sweepPerWrite is how many records each write checks. Above 1, expired ones cannot pile up.
	sweepPerWrite = 4
	// An idle store is swept too, this many records at a time.
	sweepIdle  = 10_000
	sweepEvery = 5 * time.Second
)

type file struct {
	path string
	// lock is held for a batch. Whoever waits for it holds turn, so that a busy process cannot take it
	// back first.
	lock, turn *flock.Flock
	mu         sync.Mutex
	idleCursor []byte

	stop    context.CancelFunc
	sweeper sync.WaitGroup
}

func openFile(ctx context.Context, options Options) (*file, error) {
	dir := filepath.Join(options.DataDir, "state")
	f := &file{
		path: filepath.Join(dir, "state.db"),
		lock: flock.New(filepath.Join(dir, "lock")), turn: flock.New(filepath.Join(dir, "turn")),
	}
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		err = f.transact(ctx, func(*bbolt.Tx) (bool, error) { return false, nil })
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; data_dir must be a local folder that can be written", dir, err)
	}
	ctx, f.stop = context.WithCancel(context.WithoutCancel(ctx))
	f.sweeper.Go(func() { f.sweepWhileIdle(ctx, options.Logger) })
	return f, nil
}

// create makes the file whole or not at all, since bbolt cannot open one whose making was cut short.
func (f *file) create() error {
	if _, err := os.Stat(f.path); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	draft := f.path + ".new"
	_ = os.Remove(draft)
	db, err := bbolt.Open(draft, 0o600, nil)
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		_, valuesErr := tx.CreateBucket(valuesBucket)
		_, sweepErr := tx.CreateBucket(sweepBucket)
		return errors.Join(valuesErr, sweepErr)
	})
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft, f.path); err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(f.path)); err == nil {
		_ = dir.Sync() // Windows cannot
		_ = dir.Close()
	}
	return nil
}

func (f *file) locked(ctx context.Context, work func() error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	_, err := f.turn.TryLockContext(ctx, time.Millisecond)
	if err == nil {
		_, err = f.lock.TryLockContext(ctx, time.Millisecond)
	}
	_ = f.turn.Unlock() // closing a file cannot leave it locked
	if err != nil {
		return fmt.Errorf("waiting for the lock on %s: %w", f.path, err)
	}
	return errors.Join(work(), f.lock.Unlock())
}

// transact syncs only if work reports a change.
func (f *file) transact(ctx context.Context, work func(*bbolt.Tx) (changed bool, err error)) error {
	return f.locked(ctx, func() error {
		if err := f.create(); err != nil {
			return err
		}
		db, err := bbolt.Open(f.path, 0o600, &bbolt.Options{Timeout: time.Second})
		if err != nil {
			return err
		}
		defer db.Close()
		tx, err := db.Begin(true)
		if err != nil {
			return err
		}
		defer tx.Rollback() //nolint:errcheck // it fails only after a commit
		if tx.Bucket(valuesBucket) == nil || tx.Bucket(sweepBucket) == nil {
			return fmt.Errorf("%s is not a state store", f.path)
		}
		if changed, err := work(tx); err != nil || !changed {
			return err
		}
		return tx.Commit()
	})
}

func (f *file) apply(ctx context.Context, calls []*call) error {
	// bbolt splits a page only at the commit, so inserts in any other order take quadratic time.
	slices.SortStableFunc(calls, func(a, b *call) int { return strings.Compare(a.key, b.key) })
	return f.transact(ctx, func(tx *bbolt.Tx) (_ bool, err error) {
		values, now, writes := tx.Bucket(valuesBucket), time.Now(), 0
		for _, c := range calls {
			key := []byte(keyMark + c.key)
			if !c.decide(record(values.Get(key)).value(now)) {
				continue
			}
			if writes++; c.value == nil {
				err = values.Delete(key)
			} else {
				err = values.Put(key, newRecord(c.value, c.ttl, now))
			}
			if err != nil {
				return false, err
			}
		}
		if writes == 0 {
			return false, nil
		}
		cursor := tx.Bucket(sweepBucket)
		next, _, err := sweep(values, cursor.Get(sweepBucket), writes*sweepPerWrite)
		return true, errors.Join(err, cursor.Put(sweepBucket, next))
	})
}

// sweep removes the expired ones among n records from a key on, and returns the key after those.
func sweep(values *bbolt.Bucket, from []byte, n int) (next []byte, removed bool, err error) {
	var expired [][]byte
	now, cursor := time.Now(), values.Cursor()
	key, stored := cursor.Seek(from)
	for ; key != nil && n > 0; key, stored = cursor.Next() {
		if n--; record(stored).value(now) == nil {
			expired = append(expired, key)
		}
	}
	next = append([]byte{}, key...)
	for _, key := range expired {
		if err := values.Delete(key); err != nil {
			return nil, false, err
		}
	}
	return next, len(expired) > 0, nil
}

func (f *file) sweepWhileIdle(ctx context.Context, log *slog.Logger) {
	for pause := sweepEvery; wait.For(ctx, pause) == nil; {
		pause = sweepEvery
		if removed, err := f.sweepSome(ctx); err != nil && ctx.Err() == nil {
			log.Warn("expired keys could not be removed from the state store", "error", err)
		} else if removed {
			pause = sweepEvery / 25 // where some were, more are
		}
	}
}

func (f *file) sweepSome(ctx context.Context) (removed bool, err error) {
	err = f.transact(ctx, func(tx *bbolt.Tx) (_ bool, err error) {
		f.idleCursor, removed, err = sweep(tx.Bucket(valuesBucket), f.idleCursor, sweepIdle)
		return removed, err
	})
	return removed, err
}

func (f *file) close() error {
	f.stop()
	f.sweeper.Wait()
	return nil
}
