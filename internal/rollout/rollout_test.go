package rollout

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/host"
)

type module struct {
	verdict abi.Verdict
	closes  atomic.Int64
}

func (m *module) Handle(context.Context, *abi.Message) (abi.Result, error) {
	if m.closes.Load() > 0 {
		return abi.Result{}, host.ErrClosed
	}
	return abi.Result{Verdict: m.verdict, CPU: 1}, nil
}

func (m *module) Close() error {
	m.closes.Add(1)
	return nil
}

func TestNoMessageMeetsAClosedModuleAndEachIsClosedOnce(t *testing.T) {
	var h Handler
	modules := []*module{{verdict: abi.Ack}}
	h.Set(modules[0], nil)
	ctx, stop := context.WithCancel(t.Context())
	var handling sync.WaitGroup
	for range 2 {
		handling.Go(func() {
			for ctx.Err() == nil {
				_, err := h.Handle(ctx, nil)
				assert.NoError(t, err)
			}
		})
	}
	for range 1000 {
		next := &module{verdict: abi.Ack}
		h.Set(modules[len(modules)-1], &Trial{Canary: next, Share: 0.5, Needed: 1, Concluded: func() {}})
		h.Set(next, nil)
		modules = append(modules, next)
	}
	stop()
	handling.Wait()
	h.Close()
	for _, m := range modules {
		require.EqualValues(t, 1, m.closes.Load())
	}
}

func TestOnlyACanarysAckIsBelieved(t *testing.T) {
	for _, verdict := range []abi.Verdict{abi.Crash, abi.Retry, abi.DeadLetter, abi.Drop} {
		var h Handler
		concluded := 0
		trial := &Trial{Canary: &module{verdict: verdict}, Share: 1, Needed: 100, Concluded: func() { concluded++ }}
		h.Set(&module{verdict: abi.Ack}, trial)
		for i := range 20 {
			result, err := h.Handle(t.Context(), nil)
			require.NoError(t, err)
			assert.Equal(t, abi.Ack, result.Verdict)
			assert.True(t, i > 0 || result.CPU == 2, "both runs are billed")
		}
		tally, conclusion := trial.State()
		assert.Equal(t, Worse, conclusion)
		assert.Equal(t, 1, concluded)
		assert.Less(t, tally.Runs, 10)
	}
}

func TestTrialsComeToTheRightConclusion(t *testing.T) {
	for name, c := range map[string]struct {
		bad, flaky, broken float64 // messages that fail on both; runs that fail on either; runs that fail on the canary
		want               Conclusion
	}{
		"as good":                   {want: AsGood},
		"the same bad messages":     {bad: 0.3, want: AsGood},
		"the same flaky dependency": {flaky: 0.1, want: AsGood},
		"always fails":              {broken: 1, want: Worse},
		"fails one in twenty":       {broken: 0.05, want: Worse},
		"worse beside a flaky one":  {flaky: 0.1, broken: 0.2, want: Worse},
	} {
		const trials = 100
		right, random := 0, rand.New(rand.NewPCG(1, 2))
		for range trials {
			trial := &Trial{Needed: 100, Concluded: func() {}}
			for !trial.concluded.Load() {
				bad := random.Float64() < c.bad
				stable := !bad && random.Float64() >= c.flaky
				switch {
				case random.Float64() >= 0.1:
					trial.countStable(stable)
				case bad || random.Float64() < c.flaky || random.Float64() < c.broken:
					trial.countCanary(&abi.Result{}, stable)
				default:
					trial.countCanary(nil, true)
				}
			}
			if trial.conclusion == c.want {
				right++
			}
		}
		assert.GreaterOrEqual(t, right, 95, name)
	}
}
