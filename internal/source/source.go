// Package source fetches a worker's module from a file or a registry, and notices when it changes.
package source

import (
	"context"
	"time"
)

// A Source is where one worker's module comes from. It has one caller at a time.
type Source interface {
	// Fetch returns the module, or nil if it has not changed since Fetch last returned it.
	Fetch(ctx context.Context) ([]byte, error)
	// Forget makes the next Fetch return the module even if it has not changed.
	Forget()
	// Every is how often to call Fetch when nothing says that the module has changed.
	Every() time.Duration
	Close()
}
