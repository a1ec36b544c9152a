package gate

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// A load is some handlers of one share. Each runs messages of one length, with a pause between them.
type load struct {
	handlers       int
	message, pause time.Duration
	from           time.Duration // when it starts
	weight         int
}

// simulate runs loads on a fake clock until a time. It returns how long each handler ran in the last
// second, and the longest that each load waited.
func simulate(t *testing.T, slots int, until time.Duration, loads ...load) (ran [][]time.Duration, waited []time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		const step = 50 * time.Microsecond
		g, start := New(slots), time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), until)
		defer cancel()
		var inside atomic.Int32
		var mu sync.Mutex
		var running sync.WaitGroup
		ran, waited = make([][]time.Duration, len(loads)), make([]time.Duration, len(loads))
		for i, l := range loads {
			share := g.Share()
			share.SetWeight(l.weight)
			ran[i] = make([]time.Duration, l.handlers)
			for j := range l.handlers {
				running.Go(func() {
					turn := share.Turn()
					for time.Sleep(l.from); ctx.Err() == nil; time.Sleep(l.pause) {
						for left := l.message; left > 0 && ctx.Err() == nil; left -= step {
							if now := time.Since(start); turn.Due(now) {
								wait := turn.Take(now, ctx.Done())
								mu.Lock()
								waited[i] = max(waited[i], wait)
								mu.Unlock()
							}
							if !turn.held {
								return
							}
							assert.LessOrEqual(t, int(inside.Add(1)), slots)
							time.Sleep(step)
							inside.Add(-1)
							if time.Since(start) > until-time.Second {
								ran[i][j] += step
							}
						}
						turn.Finish(time.Since(start))
					}
				})
			}
		}
		running.Wait()
		assert.Equal(t, slots, g.free, "every slot is given back")
		assert.Empty(t, g.waiting)
	})
	return ran, waited
}

func seconds(times []time.Duration) (sum float64) {
	for _, t := range times {
		sum += t.Seconds()
	}
	return sum
}

func TestSharesAreEqualWhateverTheirHandlers(t *testing.T) {
	ran, _ := simulate(t, 2, time.Second, load{handlers: 16, message: time.Hour}, load{handlers: 4, message: 150 * time.Microsecond})
	assert.InDelta(t, 1, seconds(ran[0]), 0.05)
	assert.InDelta(t, 1, seconds(ran[1]), 0.05)
	for _, one := range ran[0] {
		assert.InEpsilon(t, 1.0/16, one.Seconds(), 0.3, "handlers of one share take turns")
	}
}

func TestLightShareHardlyWaits(t *testing.T) {
	ran, waited := simulate(t, 2, time.Second,
		load{handlers: 16, message: time.Hour}, load{handlers: 1, message: time.Millisecond, pause: 9 * time.Millisecond, from: 20 * time.Millisecond})
	assert.LessOrEqual(t, waited[1], 2*glance)
	assert.InDelta(t, 2, seconds(ran[0])+seconds(ran[1]), 0.01, "no slot is idle")
}

func TestIdleTimeIsNotSavedUp(t *testing.T) {
	ran, _ := simulate(t, 1, 2*time.Second, load{handlers: 1, message: time.Hour}, load{handlers: 1, message: time.Hour, from: time.Second})
	assert.InDelta(t, 0.5, seconds(ran[0]), 0.02)
}

func TestSharesGetTimeByTheirWeightHoweverManyHandlersTheyRun(t *testing.T) {
	ran, _ := simulate(t, 2, 2*time.Second, load{handlers: 4, message: time.Hour, weight: 3}, load{handlers: 64, message: time.Hour})
	assert.InDelta(t, 1.5, seconds(ran[0]), 0.05)
	assert.InDelta(t, 0.5, seconds(ran[1]), 0.05)
}

func TestASlotIsKeptForTheNextMessageButNoHandlerIsPassedOverForLong(t *testing.T) {
	ran, waited := simulate(t, 2, time.Second, load{handlers: 4, message: time.Millisecond, pause: 10 * time.Microsecond})
	assert.InDelta(t, 2, seconds(ran[0]), 0.03)
	assert.InDelta(t, passedOver, waited[0], float64(slice))
}

func TestASlotIsSeldomKeptInVain(t *testing.T) {
	ran, _ := simulate(t, 2, time.Second, load{handlers: 16, message: time.Millisecond, pause: 2 * keptFor})
	assert.InDelta(t, 2, seconds(ran[0]), 0.03)
}
