package worker

import (
	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/envelope"
)

// Wraps reports whether a worker looks for an envelope in a message, and puts a copy of it in one.
func Wraps(m *broker.Message, bytes bool) bool {
	return !bytes && envelope.Wraps(m.ContentType) && !isCloudEvent(m.Headers)
}
