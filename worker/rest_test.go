package worker

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARestEndsWhenARunnerIsNeeded(t *testing.T) {
	var r rest
	now, runs := time.Now(), int64(0)
	after := func(pause time.Duration, more int64) bool {
		now, runs = now.Add(pause), runs+more
		return r.lasts(runs, now)
	}
	assert.True(t, after(restCheck, 400))
	assert.False(t, after(restCheck, 1), "the one at work is held up")

	r.idle.Store(1)
	assert.True(t, after(restCheck, 0), "it only waits for a job")
	assert.False(t, after(restIdle, 0), "an idle worker keeps no time")

	r.called.Store(1)
	assert.False(t, after(restCheck, 400), "a slow run calls one back")
	assert.True(t, after(0, 0), "and no more")
}

func TestAFewSlowMessagesKeepRunnersAtWork(t *testing.T) {
	r := runner{session: new(session), toRest: briskStreak}
	r.session.rest.resting.Store(3)
	for i := range 1000 {
		took := time.Microsecond
		if i%100 == 0 {
			took = 500 * time.Microsecond
		}
		require.False(t, r.ran(took), i)
	}
	assert.EqualValues(t, 3, r.session.rest.called.Load())
	for range slowStreak {
		r.ran(time.Microsecond)
	}
	assert.True(t, r.ran(time.Microsecond))
	assert.False(t, r.ran(brisk))
}
