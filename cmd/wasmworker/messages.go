package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/worker"
)

// A shownMessage is a message of a queue as peek and dlq list print it.
type shownMessage struct {
	ID              string         `json:"id"`
	CorrelationID   string         `json:"correlation_id,omitempty"`
	ContentType     string         `json:"content_type,omitempty"`
	Priority        uint8          `json:"priority,omitempty"`
	Payload         string         `json:"payload"`
	PayloadEncoding string         `json:"payload_encoding"`
	Headers         map[string]any `json:"headers"`
	Exchange        string         `json:"exchange"`
	RoutingKey      string         `json:"routing_key"`
	Redelivered     bool           `json:"redelivered"`
	*failure
}

// A failure is what a dead letter adds.
type failure struct {
	Reason      string `json:"reason"`
	Description string `json:"description"`
	Attempts    int    `json:"attempts"`
	Module      string `json:"module"`
	FailedAt    string `json:"failed_at"`
	Stack       string `json:"stack,omitempty"`
}

func showMessage(d *broker.Delivery) shownMessage {
	m := shownMessage{
		ID: worker.ID(d.Message), CorrelationID: d.CorrelationID, ContentType: d.ContentType, Priority: d.Priority,
		Headers: make(map[string]any, len(d.Headers)), Exchange: d.Exchange, RoutingKey: d.RoutingKey, Redelivered: d.Redelivered,
	}
	m.Payload, m.PayloadEncoding = encodeBytes(d.Body)
	for name, value := range d.Headers {
		m.Headers[name] = showHeader(value)
	}
	return m
}

// showHeader returns a header's value as JSON can hold it.
func showHeader(value any) any {
	switch v := value.(type) {
	case []byte:
		text, _ := encodeBytes(v)
		return text
	case float32, float64:
		if n, err := strconv.ParseFloat(fmt.Sprint(v), 64); err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
			return fmt.Sprint(v)
		}
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = showHeader(item)
		}
		return list
	}
	if table, ok := broker.Table(value); ok {
		shown := make(map[string]any, len(table))
		for name, item := range table {
			shown[name] = showHeader(item)
		}
		return shown
	}
	return value
}

// errEnough ends a look that has shown all that was asked for.
var errEnough = errors.New("enough")

// printMessages prints the messages of a queue that show selects, up to options.Limit.
func (c *cli) printMessages(ctx context.Context, b broker.Inspector, queue string, options broker.BrowseOptions, show func(*broker.Delivery) (shownMessage, bool)) error {
	printed, limit := 0, options.Limit
	err := b.Browse(ctx, queue, options, func(d *broker.Delivery) (broker.Removal, error) {
		m, selected := show(d)
		if !selected {
			return nil, nil
		}
		c.out.result(m, func() { m.print(c.out, printed == 0) })
		if printed++; printed == limit {
			return nil, errEnough
		}
		return nil, nil
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	if err == nil && printed == 0 && !c.json {
		notice("%s has no such messages ready", queue)
	}
	return err
}

// shownPayload is how much of a payload people are shown. --json has all of it.
const shownPayload = 2000

func (m *shownMessage) print(out *printer, first bool) {
	if !first {
		out.line("")
	}
	out.field("id", m.ID)
	out.field("correlation", m.CorrelationID)
	if m.Exchange != "" {
		out.field("exchange", fmt.Sprintf("%s, under %q", m.Exchange, m.RoutingKey))
	}
	if f := m.failure; f != nil {
		out.field("reason", f.Reason)
		out.field("description", f.Description)
		out.field("failed", fmt.Sprintf("%s, at attempt %d", f.FailedAt, f.Attempts))
		out.field("stack", f.Stack)
	}
	var headers strings.Builder
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		if m.failure == nil || !strings.HasPrefix(name, "wasmworker-") {
			fmt.Fprintln(&headers, oneLine(name+": "+broker.HeaderText(m.Headers[name])))
		}
	}
	out.field("headers", headers.String())
	payload := m.Payload
	if len(payload) > shownPayload {
		payload = payload[:shownPayload] + "… (--json shows all)"
	}
	if m.PayloadEncoding != "string" {
		payload = m.PayloadEncoding + ": " + payload
	}
	out.field("payload", payload)
}
