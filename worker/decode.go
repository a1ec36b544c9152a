package worker

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/envelope"
)

// Headers by which a message tells of its past.
const (
	HeaderRequeues = "wasmworker-requeues" // the count of a body that is not wrapped in an envelope
	HeaderReplayed = "wasmworker-replayed" // set on a dead letter that someone sent back
)

// Decode returns what a handler is given for a message, or the reason why it is an InvalidMessage.
// Its id is known even then.
func Decode(m broker.Message, queue string, bytes bool) (abi.Message, error) {
	j := newJob(&broker.Delivery{Message: m}, bytes)
	j.message.Queue = queue
	return j.message, j.invalid
}

// Invalid returns the result of a message that Decode refused.
func Invalid(why error) abi.Result {
	return abi.Result{Verdict: abi.DeadLetter, Reason: abi.ReasonInvalidMessage, Description: fmt.Sprint(why)}
}

// ID returns the id of a message: its envelope's, or else the broker's. It may have none.
func ID(m broker.Message) string {
	return KeyID.of(newJob(&broker.Delivery{Message: m}, false))
}

// open finds the payload in the delivery's body.
func (j *job) open(bytes bool) {
	d := j.delivery
	j.wraps = Wraps(&d.Message, bytes)
	switch {
	case j.wraps:
		j.envelope, j.invalid = envelope.Decode(d.Body)
	case bytes:
		j.envelope = envelope.Envelope{Payload: d.Body}
	default:
		j.envelope, j.invalid = envelope.DecodeBare(d.Body)
	}
}

func (j *job) decode(bytes bool) {
	j.open(bytes)
	d := j.delivery
	j.message = abi.Message{
		Payload:       j.envelope.Payload,
		ID:            cmp.Or(j.envelope.MessageID, d.ID),
		CorrelationID: d.CorrelationID,
		TraceID:       cmp.Or(j.envelope.TraceID, traceID(d.Header(headerTraceParent))),
		Exchange:      d.Exchange,
		RoutingKey:    d.RoutingKey,
		ContentType:   d.ContentType,
		Attempt:       1 + max(j.envelope.Requeues, envelope.Count(d.Header(HeaderRequeues))),
		EnqueuedAt:    j.envelope.EnqueuedAt,
		Headers:       fields(d.Headers),
	}
	if j.message.EnqueuedAt.IsZero() {
		j.message.EnqueuedAt = d.Timestamp
	}
	// A hash of the body would not do as an id: two equal messages are still two.
	if j.anonymous = j.message.ID == ""; j.anonymous {
		j.message.ID = NewID()
	}
}

// NewID returns a random UUID. An id must be unique, not secret, so it uses the cheap generator.
func NewID() string {
	var id uuid.UUID
	binary.LittleEndian.PutUint64(id[:8], rand.Uint64())
	binary.LittleEndian.PutUint64(id[8:], rand.Uint64())
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return id.String()
}

// Wraps reports whether a worker looks for an envelope in a message, and puts a copy of it in one.
func Wraps(m *broker.Message, bytes bool) bool {
	return !bytes && envelope.Wraps(m.ContentType) && !isCloudEvent(m.Headers)
}

// isCloudEvent recognises CloudEvents' binary mode, where the body is the event's data alone and its
// content type says nothing of CloudEvents.
func isCloudEvent(headers map[string]any) bool {
	return headers["cloudEvents_specversion"] != nil || headers["cloudEvents:specversion"] != nil ||
		headers["ce-specversion"] != nil
}

func fields(headers map[string]any) []abi.Field {
	if len(headers) == 0 {
		return nil
	}
	list := make([]abi.Field, 0, len(headers))
	for name, value := range headers {
		if name != HeaderRequeues {
			list = append(list, abi.Field{Name: name, Value: broker.HeaderText(value)})
		}
	}
	slices.SortFunc(list, func(a, b abi.Field) int { return strings.Compare(a.Name, b.Name) })
	return list
}
