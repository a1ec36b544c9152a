package main

import (
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/internal/testkit"
	"github.com/wasmworker/wasmworker/internal/testkit/rabbit"
)

// The short round leaves to `make chaos` what takes long to wait for: the cluster, a long silence, and
// the lease that a dead host has on NATS.
func TestShortRound(t *testing.T) {
	g := &rig{root: t.TempDir(), seed: 1, patience: testkit.Patience, logf: t.Logf}
	require.NoError(t, g.build(t.Context()))
	var rounds sync.WaitGroup
	for name, kinds := range map[string][]string{
		embedded:   {"kill-broker", "drain", "second-host", "peek", fullDisk, "delete-queue"},
		natsServer: {"kill-broker", "cut", "slow", "silent", "delete-dlq"},
		rabbitNode: {"kill-host", "poison", "cut", "memory-alarm", "full-queue", "full-dlq"},
	} {
		rounds.Go(func() {
			t.Run(name, func(t *testing.T) {
				const messages = 3000
				r := g.play(t.Context(), name, messages, len(kinds), kinds)
				if errors.Is(r.err, rabbit.ErrNotInstalled) {
					testkit.Skip(t, r.err.Error())
				}
				require.Empty(t, r.problems())
				assert.GreaterOrEqual(t, r.confirmed, messages)
				assert.Positive(t, r.deadLetters)
				assert.Len(t, r.faults, len(kinds)-len(r.skipped))
				for _, why := range r.skipped {
					testkit.Skip(t, why)
				}
			})
		})
	}
	rounds.Wait()
}
