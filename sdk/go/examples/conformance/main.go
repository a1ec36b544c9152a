// Conformance is the handler that the conformance kit drives: see docs/handlers/conformance.md.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"os"
	"time"

	wasmworker "github.com/wasmworker/wasmworker/sdk/go"
	_ "github.com/wasmworker/wasmworker/sdk/go/wasmhttp"
)

var count int

func init() {
	count = 100
	wasmworker.Handle(handle)
}

func main() {}

func handle(m *wasmworker.Message, payload []byte) (err error) {
	text := string(payload)
	lines := func(values ...any) {
		for _, value := range values {
			fmt.Fprintln(m, value)
		}
	}
	switch scenario := m.Header().Get("scenario"); scenario {
	case "echo":
		_, err = m.Write(payload)
	case "metadata":
		lines(m.ID(), m.CorrelationID(), m.TraceID(), m.Queue(), m.Exchange(), m.RoutingKey(), m.ContentType())
		lines(m.Attempt(), max(m.EnqueuedAt().UnixMilli(), 0), m.Deadline().UnixMilli())
		for name, values := range m.Header() {
			lines(name + "=" + values[0])
		}
	case "retry":
		return errors.New(text)
	case "retry-after":
		return wasmworker.RetryAfter(1500*time.Millisecond, "Busy", errors.New(text))
	case "dead-letter":
		return wasmworker.DeadLetter("Unwanted", errors.New(text))
	case "drop":
		return wasmworker.Drop("Stale", errors.New(text))
	case "panic":
		panic(text)
	case "log":
		slog.Debug(text)
		slog.Info(text)
		slog.Warn(text)
		slog.Error(text)
	case "count":
		count++
		lines(count)
	case "random":
		lines(rand.Uint64())
	case "clock":
		lines(time.Now().UnixMilli())
	case "env":
		lines(os.Getenv(text))
	case "http":
		err = put(m, payload)
		for i, kind := range []error{wasmworker.ErrDenied, wasmworker.ErrInvalid, wasmworker.ErrTooLarge, wasmworker.ErrFailed} {
			if errors.Is(err, kind) {
				lines(-1-i, err)
				return nil
			}
		}
	case "kv-get":
		value, found, err := m.KV.Get("key")
		if !found {
			value = []byte("absent")
		}
		fmt.Fprintf(m, "%s", value)
		return err
	case "kv-set":
		return m.KV.Set("key", payload, 0)
	case "kv-add":
		added, err := m.KV.Add("key", payload, time.Minute)
		lines(added)
		return err
	case "kv-delete":
		return m.KV.Delete("key")
	case "publish":
		if err := m.Publish(wasmworker.Publication{Queue: "next", Body: payload}); err != nil {
			return err
		}
		return m.Publish(wasmworker.Publication{
			Exchange: "events", RoutingKey: "a.b", CorrelationID: "thread", ContentType: "text/plain", Priority: 7,
			Delay: 2500 * time.Millisecond, Header: wasmworker.Header{m.Header().Get("name"): {"blue"}}, Body: payload,
		})
	default:
		return wasmworker.DeadLetter("UnknownScenario", errors.New(scenario))
	}
	return err
}

func put(m *wasmworker.Message, body []byte) error {
	request, err := http.NewRequest(http.MethodPut, m.Header().Get("url"), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("X-Question", "why")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	fmt.Fprintf(m, "%d\n%s\n", response.StatusCode, response.Header.Get("X-Answer"))
	_, err = io.Copy(m, response.Body)
	return err
}
