// Package state is the store that hosts share: dedupe records and handlers' key-value data.
package state

import (
	"context"
	"time"
)

// Store keeps values under keys. A key is any string of up to MaxKey bytes. A ttl of zero never
// expires, and an expired value is absent at once. A write that has returned is as durable as the
// store can make it. Concurrent calls share round trips.
type Store interface {
	// Get returns the value of a key, or nil if it is absent. An empty value is not nil.
	Get(ctx context.Context, key string) ([]byte, error)
	// Set gives a key a value, or deletes it if value is nil.
	Set(ctx context.Context, key string, value []byte, ttl time.Duration) error
	// Swap is a Set that happens only if the key holds old, or is absent if old is nil. If it does
	// not happen, Swap returns what the key holds.
	Swap(ctx context.Context, key string, old, value []byte, ttl time.Duration) (swapped bool, current []byte, err error)
	Close() error
}

// The limits that every store holds to.
const (
	MaxKey   = 1024
	MaxValue = 512 << 10
)
