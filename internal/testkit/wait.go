package testkit

import (
	"time"
)

// Patience is how long a test waits for what should happen at once. It is long, because only a
// failing test pays for it and a busy machine must not fail a good one.
const Patience = time.Minute

// Failer is the part of testing.TB that waiting needs.
type Failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Receive returns the next value of a channel, or fails the test.
func Receive[T any](t Failer, what string, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(Patience):
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}

// Eventually waits for a state that gives no signal of its own, such as a count on a broker.
func Eventually(t Failer, what string, reached func() bool) {
	t.Helper()
	for ticks, deadline := time.Tick(10*time.Millisecond), time.Now().Add(Patience); !reached(); <-ticks {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
