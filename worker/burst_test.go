package worker_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/testkit"
	"github.com/wasmworker/wasmworker/worker"
)

// No output is confirmed before a host dies, so the message is as far back at each death as at the last.
func TestAMessageThatKillsHostsCannotHideInADeepPrefetch(t *testing.T) {
	const messages, poison = 500, "499"
	r := newRig(t)
	r.MaxDeliveries = 1
	r.OrderBy, _ = worker.ParseKey("json:/n")
	r.send(numbered(messages)...)
	deaths := 0
	for ; ; deaths++ {
		poisoned := make(chan struct{}, 1)
		h := r.host(func(ctx context.Context, m *abi.Message) abi.Result {
			if m.ID == poison {
				poisoned <- struct{}{}
				<-ctx.Done()
			}
			return abi.Result{Verdict: abi.Ack, Output: []byte("1")}
		})
		h.meddle = func(p broker.Publication) error {
			if p.To.Queue == r.Output {
				return broker.ErrRefused
			}
			return nil
		}
		require.NoError(t, h.Start(t.Context()))
		testkit.Eventually(t, "a death or a dead letter", func() bool { return len(poisoned) > 0 || h.Counts().DeadLettered > 0 })
		if len(poisoned) == 0 {
			h.stop()
			break
		}
		h.kill()
		require.Less(t, deaths, r.MaxDeliveries+2, "it goes on killing")
	}

	r.finish(r.start(always(ack)))
	assert.Greater(t, deaths, r.MaxDeliveries)
	assert.Equal(t, poison, r.deadLetter().ID)
	assert.Equal(t, abi.ReasonDeliveryLimit, r.deadLetter().Header(worker.HeaderReason))
}
