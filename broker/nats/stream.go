package nats

import (
	"context"
	"encoding/json"
	"maps"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/wasmworker/wasmworker/internal/natslink"
)

// config sets no limits: schedules rule out DiscardNew, and without it a full stream drops its oldest.
func (q queue) config(atomic bool) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: q.stream, Subjects: []string{q.all()},
		Retention: jetstream.WorkQueuePolicy, Storage: jetstream.FileStorage,
		AllowDirect: true, AllowMsgSchedules: true, AllowRollup: true, AllowAtomicPublish: atomic,
		// Messages are removed by sequence number. A queue that is deleted and made again must not
		// reuse those, or a removal that was under way would hit a new message.
		FirstSeq: uint64(time.Now().UnixMicro()),
	}
}

// streamInfo describes a stream, with the count of each of its subjects that filter matches, if any.
func streamInfo(ctx context.Context, c *natslink.Conn, stream, filter string) (*jetstream.StreamInfo, error) {
	subjects := map[string]uint64{}
	for {
		var page struct {
			jetstream.StreamInfo
			Total int
		}
		request := map[string]any{"subjects_filter": filter, "offset": len(subjects)}
		if err := c.API(ctx, "STREAM.INFO."+stream, request, &page); err != nil {
			return nil, err
		}
		before := len(subjects)
		maps.Copy(subjects, page.State.Subjects)
		if len(subjects) >= page.Total || len(subjects) == before {
			page.State.Subjects = subjects
			return &page.StreamInfo, nil
		}
	}
}

// getRequest asks for the message at Seq, for the first at or after it that matches Next, or for the
// last that matches Last.
type getRequest struct {
	Seq      uint64 `json:"seq,omitempty"`
	Next     string `json:"next_by_subj,omitempty"`
	Last     string `json:"last_by_subj,omitempty"`
	Batch    int    `json:"batch,omitempty"`
	MaxBytes int    `json:"max_bytes,omitempty"`
}

// get reads one message from the stream's leader.
func (q queue) get(ctx context.Context, c *natslink.Conn, request getRequest) (m stored, found bool, err error) {
	var answer natslink.Stored
	if err := c.API(ctx, "STREAM.MSG.GET."+q.stream, request, &answer); err != nil {
		if natslink.Code(err) == natslink.CodeMessageNotFound {
			err = nil
		}
		return m, false, err
	}
	header, _ := nats.DecodeHeadersMsg(answer.Message.Hdrs) // headers that cannot be read do not hide a body
	return newStored(answer.Message.Subject, answer.Message.Seq, header, answer.Message.Data), true, nil
}

type purgeRequest struct {
	Filter string `json:"filter"`
	Below  uint64 `json:"seq,omitempty"`
}

func purge(ctx context.Context, c *natslink.Conn, stream string, request purgeRequest) (int, error) {
	var answer struct{ Purged int }
	err := c.API(ctx, "STREAM.PURGE."+stream, request, &answer)
	return answer.Purged, err
}

// erase removes messages by sequence number. One that is gone already is no error.
func (q queue) erase(ctx context.Context, c *natslink.Conn, seqs []uint64) error {
	requests := make([]*nats.Msg, len(seqs))
	for i, seq := range seqs {
		requests[i] = natslink.Request("STREAM.MSG.DELETE."+q.stream, map[string]any{"seq": seq, "no_erase": true})
	}
	answers, err := c.Ask(ctx, requests...)
	for i, answer := range answers {
		if failure := natslink.Decode(answer, nil); failure != nil && natslink.Code(failure) != natslink.CodeSequenceNotFound {
			// The server has one code for a message that is gone and for a store that failed.
			if _, found, err := q.get(ctx, c, getRequest{Seq: seqs[i]}); found || err != nil {
				return failure
			}
		}
	}
	return err
}

// heldKey is in a stream's metadata. Messages up to the sequence number that it gives may have been
// held by subscribers of a consumer that is gone, and with it its count of deliveries.
const heldKey = "wasmworker.held"

func heldUpTo(info *jetstream.StreamInfo) uint64 {
	seq, _ := strconv.ParseUint(info.Config.Metadata[heldKey], 10, 64)
	return seq
}

// markHeld raises that number. Metadata can be written while the server's store is full.
func (q queue) markHeld(ctx context.Context, c *natslink.Conn, seq uint64) error {
	if seq == 0 {
		return nil
	}
	var raw json.RawMessage
	if err := c.API(ctx, "STREAM.INFO."+q.stream, nil, &raw); err != nil {
		return err
	}
	var info jetstream.StreamInfo
	if err := json.Unmarshal(raw, &info); err != nil || seq <= heldUpTo(&info) || seq < info.State.FirstSeq {
		return err
	}
	// The config goes back as it came, with any settings that this client does not know.
	var whole struct{ Config map[string]json.RawMessage }
	if err := json.Unmarshal(raw, &whole); err != nil {
		return err
	}
	metadata := map[string]string{}
	maps.Copy(metadata, info.Config.Metadata)
	metadata[heldKey] = strconv.FormatUint(seq, 10)
	whole.Config["metadata"], _ = json.Marshal(metadata)
	return c.API(ctx, "STREAM.UPDATE."+q.stream, whole.Config, nil)
}
