package rabbitmq

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

// Whatever the order, and with repeats, exactly what was asked for is acknowledged, oldest first.
func TestLedgerAcknowledgesWhatWasAsked(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var l ledger
		asked, gone := map[uint64]bool{}, map[uint64]bool{}
		ack := func(tag uint64, multiple bool) {
			require.False(t, gone[tag], "the broker closes the channel for a tag that it no longer has")
			for older := uint64(1); older < tag; older++ {
				require.False(t, multiple && !asked[older], "covers %d, which is still held", older)
				require.False(t, !multiple && asked[older] && !gone[older], "overtakes %d", older)
				gone[older] = gone[older] || multiple
			}
			require.True(t, asked[tag])
			gone[tag] = true
		}
		for step := range uint64(200) {
			tag := 1 + step/4 + random.Uint64N(6)
			switch random.IntN(12) {
			case 0:
				require.Equal(t, !gone[tag], l.strike(tag))
				asked[tag], gone[tag] = true, true
			case 1, 2:
				l.flush(random.IntN(2) == 0, ack)
			default:
				asked[tag], l.pending = true, append(l.pending, tag)
			}
		}
		l.flush(true, ack)
		for tag := range asked {
			require.True(t, gone[tag], "seed %d left out %d", seed, tag)
		}
	}
}

func TestLedgerSendsOneFrameForARun(t *testing.T) {
	l := ledger{pending: []uint64{3, 1, 2, 5}}
	var frames [][2]any
	ack := func(tag uint64, multiple bool) { frames = append(frames, [2]any{tag, multiple}) }
	l.flush(false, ack)
	l.pending = append(l.pending, 6, 4)
	l.flush(false, ack)
	require.Equal(t, [][2]any{{uint64(3), true}, {uint64(6), true}}, frames)
}
