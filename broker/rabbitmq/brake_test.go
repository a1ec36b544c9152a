package rabbitmq

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestABrakeKeepsToTheCallersPaceUnlessItStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const each, messages = 10 * time.Millisecond, 100
		var waiting atomic.Int64
		b := brake{waiting: func() int { return int(waiting.Load()) }}
		receive := func() (most int64) {
			for range messages {
				most = max(most, waiting.Add(1))
				b.apply(1, 1<<20)
			}
			return most
		}
		go func() {
			for range messages {
				time.Sleep(each) // by the test's own clock
				waiting.Add(-1)
			}
		}()
		assert.EqualValues(t, brakeBytes>>20, receive())

		time.Sleep(messages * each)
		began := time.Now()
		assert.EqualValues(t, messages, receive())
		assert.InDelta(t, brakePatience, time.Since(began), float64(each))

		time.AfterFunc(each, func() { waiting.Add(-2) })
		began = time.Now() // one has been taken, and one comes
		b.apply(1, 1<<20)
		assert.InDelta(t, each, time.Since(began), float64(each)/2, "it does not wait for a backlog that is there already")
	})
}
