package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/chaos/script"
	"github.com/wasmworker/wasmworker/internal/testkit"
	"github.com/wasmworker/wasmworker/worker"
)

// A liar sends what it is given, but says at once that the broker has confirmed it. So a worker on it
// acknowledges before the confirm.
type liar struct{ broker.Broker }

func (l liar) Publish(ctx context.Context, publications ...broker.Publication) <-chan error {
	l.Broker.Publish(context.WithoutCancel(ctx), publications...)
	confirmed := make(chan error, 1)
	confirmed <- nil
	return confirmed
}

// The hasty worker passes while nothing fails, and the honest one passes the same fault. So it is the
// early acknowledgement that the checker catches.
func TestTheCheckerCatchesAnAckBeforeTheConfirm(t *testing.T) {
	for name, c := range map[string]struct {
		wrap func(broker.Broker) broker.Broker
		lost int
	}{
		"honest": {func(b broker.Broker) broker.Broker { return b }, 0},
		"hasty":  {func(b broker.Broker) broker.Broker { return liar{b} }, burst},
	} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			r, closeRound, err := (&rig{root: t.TempDir(), patience: testkit.Patience}).open(ctx, embedded)
			defer func() { assert.NoError(t, closeRound()) }()
			require.NoError(t, err)

			config := worker.DefaultConfig(victim)
			config.Output, config.Logger = victimOutputs, slog.New(slog.DiscardHandler)
			w, err := worker.New(c.wrap(r.client), worker.HandlerFunc(func(_ context.Context, m *abi.Message) (abi.Result, error) {
				n, err := strconv.Atoi(m.ID)
				return abi.Result{Verdict: abi.Ack, Output: fmt.Appendf(nil, script.Output, n, m.Attempt, time.Now().UnixMicro(), name)}, err
			}), config)
			require.NoError(t, err)
			require.NoError(t, w.Start(ctx))
			defer w.Drain(ctx)

			require.NoError(t, r.probeVictim(ctx, message{queue: victim}))
			require.Empty(t, r.account().breaches)

			require.NoError(t, r.client.DeleteQueue(ctx, victimOutputs))
			require.NoError(t, r.send(ctx, r.client, 0, copies(burst, message{queue: victim})))
			testkit.Eventually(t, "the worker to acknowledge all, and its outputs to be collected", func() bool {
				if w.Counts().Acknowledged < 2*burst {
					return false
				}
				info, err := r.client.Queue(ctx, victimOutputs)
				return errors.Is(err, broker.ErrNotFound) || err == nil && info.Ready == 0
			})
			a := r.account()
			assert.Equal(t, slices.Repeat([]breach{lost}, c.lost), append([]breach{}, kindsOf(a)...))
			assert.Equal(t, c.lost == 0, report(io.Discard, []result{{account: a}}))
		})
	}
}
