package rabbitmq

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAcksWaitBehindGapsForABoundedTime(t *testing.T) {
	var a acker
	now := time.Now()
	after := func(pause time.Duration, tags ...uint64) bool {
		now = now.Add(pause)
		a.pending = append(a.pending, tags...)
		a.flush(false, func(uint64, bool) {})
		return a.stuck(now)
	}
	const patience = 21 * time.Millisecond
	assert.False(t, after(0, 2, 3), "behind 1")
	assert.False(t, after(patience, 1, 6), "that gap has closed, and 6 has only just come")
	assert.False(t, after(patience/2, 4))
	assert.True(t, after(patience/2), "6 has waited behind 4, and then behind 5")
	assert.False(t, after(patience, 5), "none waits")

	assert.False(t, after(0, 2000))
	assert.False(t, after(200*time.Millisecond), "a wide gap gets the time of a confirm")
	assert.True(t, after(50*time.Millisecond))
}
