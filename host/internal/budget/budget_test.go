package budget

import (
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHoldersOfAnySizeGiveBackAndResumeWithinTheTotal(t *testing.T) {
	const total = 100
	var b Budget
	b.SetTotal(total)
	var held atomic.Int64
	var holders sync.WaitGroup
	for seed := range uint64(200) {
		holders.Go(func() {
			random := rand.New(rand.NewPCG(seed, 1))
			limit, kept := 1+random.Int64N(total), int64(0)
			assert.True(t, b.Take(limit, nil))
			assert.LessOrEqual(t, held.Add(limit), int64(total))
			for range 5 {
				kept += random.Int64N(limit - kept + 1)
				held.Add(kept - limit)
				b.Give(limit - kept)
				runtime.Gosched()
				b.TakeBack(limit-kept, nil)
				assert.LessOrEqual(t, held.Add(limit-kept), int64(total))
			}
			held.Add(-limit)
			b.Give(limit)
		})
	}
	holders.Wait()
	assert.Zero(t, b.used)
}

func TestAWaitCanBeGivenUpOrEndedByALargerTotal(t *testing.T) {
	var b Budget
	b.SetTotal(1)
	require.True(t, b.Take(1, nil))
	gone := make(chan struct{})
	close(gone)
	assert.False(t, b.Take(1, gone))
	taken := make(chan bool)
	go func() { taken <- b.Take(1, nil) }()
	b.SetTotal(2)
	assert.True(t, <-taken)
	assert.EqualValues(t, 2, b.used)
}

func TestAClaimThatDoesNotFitHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b Budget
		b.SetTotal(3)
		require.True(t, b.Take(2, nil))
		go b.Take(2, nil)
		synctest.Wait()
		assert.True(t, b.Take(1, nil))
		b.Give(3)
	})
}
