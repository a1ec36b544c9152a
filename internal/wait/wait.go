// Package wait has the two ways of waiting that the standard library leaves to a select.
package wait

import (
	"context"
	"time"
)

// For pauses for d, or until ctx ends. It returns the error of a ctx that has ended by then.
func For(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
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
