// Handler is the chaos rig's module: it follows the script in its payload.
package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/wasmworker/wasmworker/internal/chaos/script"
	wasmworker "github.com/wasmworker/wasmworker/sdk/go"
)

var errScripted = errors.New("as the script says")

func handle(m *wasmworker.Message, s script.Script) ([]byte, error) {
	host := os.Getenv("HOST")
	for s.Call != "" {
		if _, err := m.Fetch(wasmworker.Request{URL: os.Getenv("RIG") + s.Call + "?" + host}); err == nil {
			break
		}
		time.Sleep(time.Second)
	}
	attempt := m.Attempt()
	switch {
	case attempt <= s.Fails && s.Crash:
		panic(errScripted)
	case attempt <= s.Fails:
		return nil, wasmworker.RetryAfter(time.Duration(s.Wait)*time.Millisecond, "", errScripted)
	case s.Reject:
		return nil, wasmworker.DeadLetter(script.Rejected, errScripted)
	}
	return fmt.Appendf(nil, script.Output, s.N, attempt, time.Now().UnixMicro(), host), nil
}

func init() { wasmworker.HandleWithOutput(handle) }

func main() {}
