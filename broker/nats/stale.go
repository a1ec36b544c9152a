package nats

import (
	"context"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/wasmworker/wasmworker/internal/natslink"
)

// removed is what the leader of a stream had removed at one moment. In a cluster a new consumer or a
// look may read a replica that is behind, and find there what has just been acknowledged.
type removed struct {
	below uint64
	holes []uint64 // in order
}

// maxHoles keeps the leader's list of them under 1 MB. Past it, only what is older than all else is known.
const maxHoles = 50_000

func (r removed) has(seq uint64) bool {
	_, hole := slices.BinarySearch(r.holes, seq)
	return hole || seq < r.below
}

// removed completes a state that the leader has given.
func (q queue) removed(ctx context.Context, c *natslink.Conn, state jetstream.StreamState) (removed, error) {
	if c.ConnectedClusterName() == "" {
		return removed{}, nil
	}
	if state.NumDeleted == 0 || state.NumDeleted > maxHoles {
		return removed{below: state.FirstSeq}, nil
	}
	var info jetstream.StreamInfo
	err := c.API(ctx, "STREAM.INFO."+q.stream, map[string]any{"deleted_details": true}, &info)
	slices.Sort(info.State.Deleted)
	return removed{info.State.FirstSeq, info.State.Deleted}, err
}
