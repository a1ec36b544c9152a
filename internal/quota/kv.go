// Package quota holds a tenant to its limits on key-value data, queued messages and log lines.
package quota

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/wasmworker/wasmworker/internal/catalog"
	"github.com/wasmworker/wasmworker/internal/state"
)

// KV is a tenant's part of the state store, bounded in bytes. No store says when a key expires, so the
// bytes in use are tallied by when they will be free, and each value is stored behind that time: 8
// bytes, big-endian, in Unix seconds, and 0 for never. Hosts share the tally whenever they Sync, so
// together they can pass the limit by what they write in between.
type KV struct {
	store state.Store

	mu      sync.Mutex
	limit   int64
	shared  tally // as last read
	pending tally // this host's changes since
	used    int64 // the sum of both

	syncing          sync.Mutex
	sending          tally // the part of pending that may or may not have been stored
	receipt, settled int64 // of that part, and of the one before
}

// A tally is a number of bytes for each time at which some become free. An entry at a negative time is a
// receipt, by which changes that are sent twice are added once. Its number is when it may be dropped.
type tally map[int64]int64

const (
	tallyKey    = "tally"
	keyPrefix   = "data/"
	headerSize  = 8
	receiptLife = 24 * time.Hour
	entryCost   = 64 // about what a store spends on a key beside its bytes
)

// ErrFull is a write that would take a tenant past its kv_size.
var ErrFull = errors.New("the tenant's kv_size is used up")

// NewKV returns a bounded view of a store that is the tenant's alone.
func NewKV(store state.Store) *KV { return &KV{store: store, pending: tally{}} }

// SetLimit sets the bound.
func (k *KV) SetLimit(bytes int64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.limit = bytes
}

// Close does nothing: the store is the caller's.
func (k *KV) Close() error { return nil }

// Get is that of state.Store.
func (k *KV) Get(ctx context.Context, key string) ([]byte, error) {
	stored, err := k.store.Get(ctx, keyPrefix+key)
	value, _ := unwrap(stored)
	return value, err
}

// Set is that of state.Store.
func (k *KV) Set(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	_, _, err := k.write(ctx, key, func([]byte) bool { return true }, value, ttl)
	return err
}

// Swap is that of state.Store.
func (k *KV) Swap(ctx context.Context, key string, old, value []byte, ttl time.Duration) (bool, []byte, error) {
	return k.write(ctx, key, func(current []byte) bool { return (old == nil) == (current == nil) && bytes.Equal(old, current) }, value, ttl)
}

func (k *KV) write(ctx context.Context, key string, wanted func(current []byte) bool, value []byte, ttl time.Duration) (bool, []byte, error) {
	free := freeAt(time.Now(), ttl)
	var wrapped []byte
	if value != nil {
		wrapped = append(binary.BigEndian.AppendUint64(nil, uint64(free)), value...)
	}
	cost := func(stored []byte) int64 {
		if stored == nil {
			return 0
		}
		return int64(entryCost + len(key) + len(stored))
	}
	stored, err := k.store.Get(ctx, keyPrefix+key)
	for err == nil {
		current, wasFree := unwrap(stored)
		if !wanted(current) {
			return false, current, nil
		}
		added, removed := cost(wrapped), cost(stored)
		if err := k.reserve(free, added, added-removed); err != nil {
			return false, nil, err
		}
		var swapped bool
		// A handler that times out must not leave it unknown whether its bytes were stored.
		writing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		swapped, stored, err = k.store.Swap(writing, keyPrefix+key, stored, wrapped, ttl)
		cancel()
		if swapped {
			_ = k.reserve(wasFree, -removed, 0)
			return true, nil, nil
		}
		if _ = k.reserve(free, -added, 0); err == nil {
			err = ctx.Err()
		}
	}
	return false, nil, err
}

// reserve tallies bytes, unless the data would grow past the limit.
func (k *KV) reserve(free, bytes, growth int64) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if growth > 0 && k.used+growth > k.limit {
		return fmt.Errorf("%w: it is %s; delete keys or let them expire", ErrFull, humanize.IBytes(uint64(k.limit)))
	}
	k.pending[free] += bytes
	k.used += bytes
	return nil
}

func unwrap(stored []byte) (value []byte, free int64) {
	if len(stored) < headerSize {
		return nil, 0
	}
	return stored[headerSize:], int64(binary.BigEndian.Uint64(stored))
}

// freeAt rounds an expiry up by at most an eighth, so that a tally has few entries.
func freeAt(now time.Time, ttl time.Duration) int64 {
	if ttl <= 0 {
		return 0
	}
	seconds := int64(ttl/time.Second) + 1
	step := int64(1) << max(bits.Len64(uint64(seconds))-4, 0)
	return ((now.Unix()+seconds)/step + 1) * step
}

// Sync shares this host's part of the tally, and learns the other hosts'.
func (k *KV) Sync(ctx context.Context) (err error) {
	k.syncing.Lock()
	defer k.syncing.Unlock()
	k.mu.Lock()
	if k.sending == nil && len(k.pending) > 0 {
		k.sending, k.receipt = maps.Clone(k.pending), -1-rand.Int64()
	}
	sent := k.sending
	k.mu.Unlock()

	var shared tally
	if len(sent) == 0 {
		shared, err = catalog.Get[tally](ctx, k.store, tallyKey)
	} else {
		shared, err = catalog.Update(ctx, k.store, tallyKey, func(t *tally) error {
			if (*t)[k.receipt] == 0 {
				*t = t.plus(sent, 1)
				if k.settled < 0 { // at 0 are the bytes that never expire
					delete(*t, k.settled)
				}
				(*t)[k.receipt] = time.Now().Add(receiptLife).Unix()
			}
			return nil
		})
	}
	if err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.shared, k.pending, k.used = shared, k.pending.plus(sent, -1), 0
	k.sending, k.settled = nil, k.receipt
	for free, bytes := range k.shared.plus(k.pending, 1) {
		if free >= 0 {
			k.used += max(bytes, 0)
		}
	}
	return nil
}

// plus returns t with other added sign times, without what is free by now.
func (t tally) plus(other tally, sign int64) tally {
	sum, now := tally{}, time.Now().Unix()
	maps.Copy(sum, t)
	for free, bytes := range other {
		sum[free] += sign * bytes
	}
	maps.DeleteFunc(sum, func(free, bytes int64) bool { return bytes == 0 || free > 0 && free <= now || free < 0 && bytes <= now })
	return sum
}
