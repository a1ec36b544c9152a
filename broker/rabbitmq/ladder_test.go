package rabbitmq

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
)

// These are stored in users' brokers, and must not change.
func TestStoredNames(t *testing.T) {
	orders := broker.Address{Queue: "orders"}
	const id = "1c168adb00d208e42f933145"
	assert.Equal(t, "11.to."+id, routeFor(2*time.Second, 0).key(orders))
	assert.Equal(t, "12.11.to."+id, routeFor(6*time.Second, 4).key(orders))
	assert.Equal(t, "u4.to."+id, routeFor(time.Nanosecond, 5).key(orders))
	assert.Equal(t, "wasmworker.delay.u11", rung{11, true}.name())
	assert.Equal(t, "wasmworker.gate."+id, gateName(orders))
	assert.Equal(t, "wasmworker.tally."+id, tallyName("orders"))
	assert.Equal(t, "wasmworker.turn."+id, turnName("orders"))
}

func TestEveryDelayHasARouteInTheLadder(t *testing.T) {
	exists := map[bindingSpec]bool{}
	for _, b := range wholeLadder().bindings {
		exists[b] = true
	}
	random := rand.New(rand.NewPCG(1, 1))
	delays := []time.Duration{1, maxDelay}
	for range 5000 {
		delays = append(delays, time.Duration(math.Pow(float64(maxDelay), 0.4+0.6*random.Float64())))
	}
	for _, delay := range delays {
		r := routeFor(delay, uint8(random.IntN(10)))
		var waits time.Duration
		for _, step := range r.steps() {
			waits += time.Millisecond << step.n
		}
		require.GreaterOrEqual(t, waits, delay)
		require.LessOrEqual(t, waits, delay+max(delay/25+2*time.Millisecond, 16*time.Millisecond))
		for _, b := range r.layout().bindings {
			require.True(t, exists[b], "%s needs %v", delay, b)
		}
	}
}
