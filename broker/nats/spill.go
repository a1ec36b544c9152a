package nats

import (
	"context"
	"encoding/json"
	"fmt"
	"math"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/natslink"
)

// headroom is for the headers of a schedule, a run and a batch, whose subjects hold the queue's name.
const headroom = 2048

// fits reports whether the server takes a message as it is.
func fits(c *natslink.Conn, headers block, body []byte) bool {
	size := headers.size() + headroom
	return size <= math.MaxUint16 && int64(size+len(body)) <= c.MaxPayload()
}

// spill stores a message's body apart, and makes the message a stub, whose own body is its headers. The
// server's limit counts headers, and a retry or a dead letter has more of them than the message that the
// server took.
func spill(ctx context.Context, c *natslink.Conn, q queue, o *outgoing) error {
	id, body := nuid.Next(), o.body
	o.body, _ = json.Marshal(o.headers.into(nats.Header{})) // a map of strings, all ASCII
	if o.headers = (block{bodyHeader, id}); int64(len(body)) > c.MaxPayload() || !fits(c, o.headers, o.body) {
		return fmt.Errorf("%w: the body has %d bytes and the headers %d, and the server's max_payload is %d",
			broker.ErrTooLarge, len(body), len(o.body), c.MaxPayload())
	}
	return c.Call(ctx, &nats.Msg{Subject: q.body(id), Data: body}, nil)
}

// stored is a message as its stream has it.
type stored struct {
	entry
	subject string
	header  nats.Header
	data    []byte
}

// spilled reports whether a message has the form of a stub.
func (m *stored) spilled() bool { return m.header.Get(bodyHeader) != "" }

// message decodes a stored message, and fetches a spilled body, whose sequence it notes in the entry.
// It returns false for a stub whose message someone has removed meanwhile.
func (m *stored) message(ctx context.Context, c *natslink.Conn, q queue) (broker.Message, bool, error) {
	var header nats.Header
	if m.spilled() && json.Unmarshal(m.data, &header) == nil {
		body, found, err := q.get(ctx, c, getRequest{Last: q.body(token(m.header.Get(bodyHeader)))})
		if err != nil {
			return broker.Message{}, false, err
		}
		if found {
			m.body = body.seq
			return decode(q.name, header, body.data), true, nil
		}
		// A kill can make a schedule fire twice, and the first stub has then taken the body with it.
		if m.header.Get(jetstream.SchedulerHeader) != "" {
			return broker.Message{}, false, nil
		}
		// Otherwise a body is removed after its stub. So if this one is still there, it only looks like a stub.
		if _, found, err := q.get(ctx, c, getRequest{Seq: m.seq}); !found {
			return broker.Message{}, false, err
		}
	}
	return decode(q.name, m.header, m.data), true, nil
}
