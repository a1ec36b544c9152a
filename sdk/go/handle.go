// Package wasmworker is the Go SDK: it makes a typed function a wasmworker handler.
//
//	func init() {
//		wasmworker.Handle(func(m *wasmworker.Message, order Order) error {
//			if order.Total < 0 {
//				return wasmworker.DeadLetter("BadOrder", errors.New("the total is negative"))
//			}
//			return m.KV.Set(order.ID, []byte("seen"), time.Hour) // an error retries
//		})
//	}
//
//	func main() {} // never runs
//
// Build it with
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o handler.wasm
//
// Package variables and init functions run once, and every message starts from the state that they
// left. [log/slog] and [log] write to the worker's log. A panic is a crash, with its message.
// Package wasmhttp connects net/http, and package wasmworkertest runs a handler in an ordinary test.
package wasmworker

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/wasmworker/wasmworker/sdk/go/internal/hostcall"
)

// Handle makes handler the module's handler. Call it once, as the last step of init: it readies the
// memory from which every message starts.
//
// The payload is decoded as JSON, unless In is []byte. One that does not fit In is a dead letter with
// the reason InvalidPayload. A nil error acknowledges the message. Any other retries it, unless
// [DeadLetter] or [Drop] made it or an error that it wraps.
func Handle[In any](handler func(m *Message, payload In) error) {
	Warm[In]()
	hostcall.Handler = func(payload []byte) int32 {
		var in In
		if raw, ok := any(&in).(*[]byte); ok {
			*raw = payload
		} else if err := json.Unmarshal(payload, &in); err != nil {
			return settle(DeadLetter("InvalidPayload", err))
		}
		return settle(handler(&Message{}, in))
	}
	prepare()
}

// HandleWithOutput is [Handle] for a handler whose result is the message's output, as JSON unless Out
// is []byte.
func HandleWithOutput[In, Out any](handler func(m *Message, payload In) (Out, error)) {
	Warm[Out]()
	Handle(func(m *Message, in In) error {
		out, err := handler(m, in)
		if err != nil {
			return err
		}
		output, raw := any(out).([]byte)
		if !raw {
			if output, err = json.Marshal(out); err != nil {
				return fmt.Errorf("encoding the output: %w", err)
			}
		}
		_, err = m.Write(output)
		return err
	})
}

// Warm has encoding/json learn T once, and not again in each message. Call it before [Handle] for
// the types that a handler encodes or decodes itself. It changes nothing but speed.
func Warm[T any]() { warmTypes = append(warmTypes, reflect.TypeFor[T]()) }

var warmTypes []reflect.Type
