// Package wait has the two ways of waiting that the standard library leaves to a select.
package wait

import (
	"context"
	"time"
)

// For returns nil after d, or the error of a ctx that ends first.
func For(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Over reports whether a channel that only ever closes has done so.
func Over(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
