package deadletter

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/worker"
)

// Message is a message as peek and dlq print it.
type Message struct {
	ID              string         `json:"id"`
	CorrelationID   string         `json:"correlation_id,omitempty"`
	ContentType     string         `json:"content_type,omitempty"`
	Priority        uint8          `json:"priority,omitempty"`
	Timestamp       time.Time      `json:"timestamp,omitzero"`
	Payload         string         `json:"payload"`          // the whole body
	PayloadEncoding string         `json:"payload_encoding"` // "string" or "base64"
	Headers         map[string]any `json:"headers"`
	Exchange        string         `json:"exchange"`
	RoutingKey      string         `json:"routing_key"`
	Redelivered     bool           `json:"redelivered"`
}

// Letter is a dead letter as dlq prints it. What its writer did not record is zero.
type Letter struct {
	Message
	Reason      string    `json:"reason"`
	Description string    `json:"description"`
	Attempts    int       `json:"attempts"`
	Module      string    `json:"module"`
	FailedAt    time.Time `json:"failed_at,omitzero"`
	Stack       string    `json:"stack,omitempty"`
	Queue       string    `json:"queue"`  // where it failed
	Cursor      string    `json:"cursor"` // for [Selector.After]
}

// Show returns a delivery as JSON can hold it.
func Show(d *broker.Delivery) Message { return show(d, worker.ID(d.Message)) }

func show(d *broker.Delivery, id string) Message {
	m := Message{
		ID: id, CorrelationID: d.CorrelationID, ContentType: d.ContentType, Priority: d.Priority, Timestamp: printable(d.Timestamp),
		Headers: showTable(d.Headers), Exchange: d.Exchange, RoutingKey: d.RoutingKey, Redelivered: d.Redelivered,
	}
	m.Payload, m.PayloadEncoding = EncodeBytes(d.Body)
	return m
}

// EncodeBytes returns bytes as a JSON string can hold them, with the name of the encoding.
func EncodeBytes(b []byte) (text, encoding string) {
	if utf8.Valid(b) {
		return string(b), "string"
	}
	return base64.StdEncoding.EncodeToString(b), "base64"
}

// printable returns a time in UTC, or the zero time if RFC 3339 cannot hold it, as when a producer
// wrote milliseconds for seconds.
func printable(t time.Time) time.Time {
	if t = t.UTC(); t.Year() < 1 || t.Year() > 9999 {
		return time.Time{}
	}
	return t
}

func showTable(table map[string]any) map[string]any {
	shown := make(map[string]any, len(table))
	for name, value := range table {
		shown[name] = showHeader(value)
	}
	return shown
}

// showHeader returns a header's value as JSON can hold it.
func showHeader(value any) any {
	switch v := value.(type) {
	case string:
		return value
	case []byte:
		text, _ := EncodeBytes(v)
		return text
	case time.Time:
		return broker.HeaderText(v)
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
		return showTable(table)
	}
	return value
}

// Original returns the message that was shown. The body is exact; a header that was not UTF-8 stays
// in base64.
func (m *Message) Original() (broker.Message, error) {
	original := broker.Message{
		ID: m.ID, CorrelationID: m.CorrelationID, ContentType: m.ContentType, Priority: m.Priority, Timestamp: m.Timestamp,
		Exchange: m.Exchange, RoutingKey: m.RoutingKey, Headers: maps.Clone(m.Headers),
	}
	var err error
	switch m.PayloadEncoding {
	case "string":
		original.Body = []byte(m.Payload)
	case "base64":
		if original.Body, err = base64.StdEncoding.DecodeString(m.Payload); err != nil {
			return broker.Message{}, fmt.Errorf("payload: %w", err)
		}
	default:
		return broker.Message{}, fmt.Errorf("payload_encoding: %.40q is neither string nor base64", m.PayloadEncoding)
	}
	return original, nil
}

// Original returns the message as its last attempt saw it: with its count, and without the headers
// that say how it failed.
func (l *Letter) Original() (broker.Message, error) {
	m, err := l.Message.Original()
	maps.DeleteFunc(m.Headers, func(name string, _ any) bool { return tellsFailure(name) })
	return m, err
}

// alwaysShown are the members that every printed Letter has.
var alwaysShown = []string{
	"id", "payload", "payload_encoding", "headers", "exchange", "routing_key", "redelivered",
	"reason", "description", "attempts", "module", "queue", "cursor",
}

// ParseShown reads one Letter in JSON. It must have every member that is always printed and none that
// is never printed, so that no ordinary payload is taken for one.
func ParseShown(b []byte) (Letter, bool) {
	var members map[string]json.RawMessage
	if json.Unmarshal(b, &members) != nil {
		return Letter{}, false
	}
	for _, name := range alwaysShown {
		if members[name] == nil {
			return Letter{}, false
		}
	}
	var l Letter
	if decodeLetter(b, &l) != nil || l.PayloadEncoding != "string" && l.PayloadEncoding != "base64" {
		return Letter{}, false
	}
	return l, true
}

func decodeLetter(b []byte, l *Letter) error {
	decoder := json.NewDecoder(bytes.NewReader(b))
	decoder.DisallowUnknownFields()
	decoder.UseNumber() // a header of 64 bits would be rounded
	return decoder.Decode(l)
}
