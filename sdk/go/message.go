package wasmworker

import (
	"encoding/binary"
	"time"

	"github.com/wasmworker/wasmworker/sdk/go/internal/hostcall"
)

// Message is the message being handled. What it lacks reads as empty. Writing to it appends to its
// output.
type Message struct {
	// KV is the worker's key-value store.
	KV KV
}

// Header holds the values of each header. It converts to and from [net/http.Header].
type Header map[string][]string

// Get returns the first value of the header with exactly that name, or "".
func (h Header) Get(name string) string {
	if values := h[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// ID returns the message's id, which its retries keep.
func (*Message) ID() string { return text(hostcall.ID) }

// CorrelationID returns the id that the producer gave to related messages.
func (*Message) CorrelationID() string { return text(hostcall.CorrelationID) }

// TraceID returns the id of the message's trace.
func (*Message) TraceID() string { return text(hostcall.TraceID) }

// Queue returns the queue from which the message was taken.
func (*Message) Queue() string { return text(hostcall.Queue) }

// Exchange returns the exchange to which the message was first published.
func (*Message) Exchange() string { return text(hostcall.Exchange) }

// RoutingKey returns the key with which the message was first published.
func (*Message) RoutingKey() string { return text(hostcall.RoutingKey) }

// ContentType returns the content type that the producer gave.
func (*Message) ContentType() string { return text(hostcall.ContentType) }

// Attempt returns the number of this run, from 1.
func (*Message) Attempt() int { return int(number(hostcall.Attempt)) }

// EnqueuedAt returns when the message was sent, or the zero time if that is unknown.
func (*Message) EnqueuedAt() time.Time { return instant(hostcall.EnqueuedAt) }

// Deadline returns the earliest time at which the host may stop the handler.
func (*Message) Deadline() time.Time { return instant(hostcall.Deadline) }

// Header returns the message's headers.
func (*Message) Header() Header { return hostcall.ParseFields(hostcall.Host.Read(hostcall.Headers)) }

// Write appends to the output, which leaves the host only with an ack. It never fails.
func (*Message) Write(p []byte) (int, error) {
	hostcall.Host.Write(p)
	return len(p), nil
}

func text(part uint32) string { return string(hostcall.Host.Read(part)) }

func number(part uint32) int64 {
	var raw [8]byte
	copy(raw[:], hostcall.Host.Read(part))
	return int64(binary.LittleEndian.Uint64(raw[:]))
}

func instant(part uint32) time.Time {
	if ms := number(part); ms != 0 {
		return time.UnixMilli(ms)
	}
	return time.Time{}
}
