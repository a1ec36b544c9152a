//go:build !wasip1

// Package wasmworkertest runs the handler of the package under test natively, with fakes for the
// capabilities. Unlike the host it does not reset package variables between messages, and a panic
// stays a panic.
package wasmworkertest

import (
	"net/http"
	"sync"
	"time"

	wasmworker "github.com/wasmworker/wasmworker/sdk/go"
	"github.com/wasmworker/wasmworker/sdk/go/internal/hostcall"
)

// Message is a message to handle. All fields are optional.
type Message struct {
	Payload                     string
	ID, CorrelationID, TraceID  string
	Queue, Exchange, RoutingKey string
	ContentType                 string
	Attempt                     int // default 1
	EnqueuedAt                  time.Time
	Header                      wasmworker.Header
}

// Verdict is what a handler says happened to a message.
type Verdict string

// The verdicts.
const (
	Ack        Verdict = "ack"
	Retry      Verdict = "retry"
	DeadLetter Verdict = "dead_letter"
	Drop       Verdict = "drop"
)

// Result is the outcome of one message.
type Result struct {
	Verdict     Verdict
	Reason      string
	Description string
	RetryAfter  time.Duration
	Output      string                   // only with Ack
	Published   []wasmworker.Publication // only with Ack
}

// Host stands in for a worker. Its zero value allows publishing and denies the other capabilities.
type Host struct {
	// HTTP answers the handler's requests, with no network. Nil denies them.
	HTTP http.Handler
	// KV is the key-value store, in which nothing expires. Nil denies its use.
	KV map[string]string
}

// running serialises parallel tests: a module has one host, and so has the SDK.
var running sync.Mutex

// Run handles a message with that payload on a zero [Host].
func Run(payload string) Result { return new(Host).Run(Message{Payload: payload}) }

// Run gives a message to the handler that the package's init registered.
func (h *Host) Run(m Message) Result {
	running.Lock()
	defer running.Unlock()
	if hostcall.Handler == nil {
		panic("no handler is registered: call wasmworker.Handle from init")
	}
	f := newFake(h, m)
	hostcall.Host = f
	defer func() { hostcall.Host = nil }()
	f.result.Verdict = [...]Verdict{Ack, Retry, DeadLetter, Drop}[hostcall.Handler([]byte(m.Payload))-hostcall.Ack]
	if f.result.Verdict == Ack {
		f.result.Output, f.result.Published = f.output.String(), f.published
	}
	return f.result
}
