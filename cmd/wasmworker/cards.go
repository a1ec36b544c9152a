package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/deadletter"
)

// cards prints messages and dead letters for people, one block each.
type cards struct {
	out     *printer
	whole   bool // or else a long payload is cut, and a stack left out
	printed int
}

const shortPayload = 2000

func (c *cards) print(m *deadletter.Letter) {
	out := c.out
	if c.printed++; c.printed > 1 {
		out.line("")
	}
	out.field("id", m.ID)
	out.field("correlation", m.CorrelationID)
	if m.Exchange != "" {
		out.field("exchange", fmt.Sprintf("%s, under %q", m.Exchange, m.RoutingKey))
	}
	out.field("reason", m.Reason)
	out.field("description", m.Description)
	if !m.FailedAt.IsZero() {
		out.field("failed", fmt.Sprintf("%s, at attempt %d", when(m.FailedAt), m.Attempts))
	}
	if c.whole {
		out.field("module", m.Module)
		out.field("stack", m.Stack)
	}
	var headers strings.Builder
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		if m.Reason == "" || !strings.HasPrefix(name, "wasmworker-") {
			fmt.Fprintln(&headers, oneLine(name+": "+broker.HeaderText(m.Headers[name])))
		}
	}
	out.field("headers", headers.String())
	payload := m.Payload
	if len(payload) > shortPayload && !c.whole {
		payload = payload[:shortPayload] + "… (--json shows all)"
	}
	if m.PayloadEncoding != "string" {
		payload = m.PayloadEncoding + ": " + payload
	}
	out.field("payload", payload)
}

// end passes on the error of a listing, and says so if that was empty.
func (c *cards) end(err error) error {
	if err == nil && c.printed == 0 && !*c.out.json {
		notice("there are none")
	}
	return err
}
