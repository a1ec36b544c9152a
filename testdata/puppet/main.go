// Puppet is a handler for tests: it does what its payload says.
package main

import (
	"errors"
	"log/slog"
	"math/rand/v2"
	"os"
	"time"

	wasmworker "github.com/wasmworker/wasmworker/sdk/go"
)

type script struct {
	Call    string // a URL to wait on first
	Publish string // a queue
	Do      string // retry, later, reject, drop, panic, sleep, spin or leak; anything else acknowledges
	Until   int    // from this attempt on it acknowledges
	Say     string
}

type output struct {
	ID      string
	Attempt int
	Say     string
	Header  wasmworker.Header
	Random  uint64
}

func handle(m *wasmworker.Message, s script) (output, error) {
	out := output{ID: m.ID(), Attempt: m.Attempt(), Say: s.Say, Header: m.Header(), Random: rand.Uint64()}
	slog.Info("running")
	if s.Call != "" {
		if _, err := m.Fetch(wasmworker.Request{URL: s.Call}); err != nil {
			return out, err
		}
	}
	if s.Publish != "" {
		if err := m.Publish(wasmworker.Publication{Queue: s.Publish, Body: []byte(s.Say)}); err != nil {
			return out, err
		}
	}
	if s.Until > 0 && m.Attempt() >= s.Until {
		return out, nil
	}
	return out, act(s.Do, errors.New(s.Say))
}

//go:noinline
func act(do string, cause error) error {
	switch do {
	case "retry":
		return cause
	case "later":
		return wasmworker.RetryAfter(time.Hour, "Later", cause)
	case "reject":
		return wasmworker.DeadLetter("Unwanted", cause)
	case "drop":
		return wasmworker.Drop("Stale", cause)
	case "leak":
		slog.Info("the token is " + os.Getenv("TOKEN"))
		return wasmworker.DeadLetter("Unwanted", errors.New("the token is "+os.Getenv("TOKEN")))
	case "panic":
		panic(cause)
	case "sleep":
		time.Sleep(time.Hour)
	case "spin":
		for {
		}
	}
	return nil
}

func init() { wasmworker.HandleWithOutput(handle) }

func main() {}
