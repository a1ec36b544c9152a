package nats

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/wasmworker/wasmworker/broker"
)

// The driver's own headers. A user's header with such a name, or one of the server's, travels escaped.
const (
	ownPrefix       = "Wasmworker."
	serverPrefix    = "Nats-"
	priorityHeader  = ownPrefix + "Priority"
	timestampHeader = ownPrefix + "Timestamp"
	// escapedHeader says that names and values are percent-encoded. A plain client's are not.
	escapedHeader = ownPrefix + "Escaped"
	// bodyHeader names the subject at which the body is stored apart. See spill.
	bodyHeader = ownPrefix + "Body"
	// placeHeader is a message's place in its run. See runs.
	placeHeader = ownPrefix + "Place"
)

type textField struct {
	header string
	value  *string
}

func textFields(m *broker.Message) [9]textField {
	return [...]textField{
		{ownPrefix + "Id", &m.ID},
		{ownPrefix + "Correlation-Id", &m.CorrelationID},
		{ownPrefix + "Content-Type", &m.ContentType},
		{ownPrefix + "Content-Encoding", &m.ContentEncoding},
		{ownPrefix + "Type", &m.Type},
		{ownPrefix + "Reply-To", &m.ReplyTo},
		{ownPrefix + "App-Id", &m.AppID},
		{ownPrefix + "Exchange", &m.Exchange},
		{ownPrefix + "Routing-Key", &m.RoutingKey},
	}
}

// A block is headers on their way out: names and values by turns. Thousands wait for their confirms at
// once, and a map for each would cost more than all the rest of it.
type block []string

func (b *block) add(name, value string) { *b = append(*b, name, value) }

// into replaces what a header has.
func (b block) into(h nats.Header) nats.Header {
	clear(h)
	for i := 0; i < len(b); i += 2 {
		h[b[i]] = b[i+1 : i+2 : i+2]
	}
	return h
}

// size is that on the wire.
func (b block) size() int {
	size := len("NATS/1.0\r\n\r\n") + len(b)/2*len(": \r\n")
	for _, text := range b {
		size += len(text)
	}
	return size
}

// encodeHeaders returns all of a message but its body.
func encodeHeaders(m *broker.Message) block {
	const usualFields = 4
	h, escaped := make(block, 0, 2*(len(m.Headers)+usualFields)), false
	put := func(name, value string) {
		safe := escapeValue(value)
		escaped = escaped || len(safe) != len(value)
		h.add(name, safe)
	}
	for name, value := range m.Headers {
		safe := escapeName(name)
		escaped = escaped || len(safe) != len(name)
		put(safe, broker.HeaderText(value))
	}
	for _, field := range textFields(m) {
		if *field.value != "" {
			put(field.header, *field.value)
		}
	}
	if m.Priority != 0 {
		put(priorityHeader, strconv.Itoa(int(m.Priority)))
	}
	if !m.Timestamp.IsZero() {
		put(timestampHeader, m.Timestamp.UTC().Format(time.RFC3339Nano))
	}
	if escaped {
		put(escapedHeader, "1")
	}
	return h
}

// The bytes that need no second look, in a name and in a value.
var inName, inValue = func() (name, value [256]bool) {
	for c := byte(' ' + 1); c <= '~'; c++ {
		name[c], value[c] = (plain(c) || c == '.') && c != 'N' && c != 'n', c != '%' && c != 'N'
	}
	return name, value
}()

func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}

// The server finds its headers by searching the whole block, so their prefix is escaped anywhere.
func escapeName(name string) string {
	if name == "" {
		return token(name)
	}
	// The client library reports a status line as a header of this name.
	if hasPrefixFold(name, ownPrefix) || name == "Status" {
		return fmt.Sprintf("%%%02X%s", name[0], escapeName(name[1:]))
	}
	return escape(name, &inName, func(i int) bool { return !plain(name[i]) || hasPrefixFold(name[i:], serverPrefix) })
}

func escapeValue(value string) string {
	return escape(value, &inValue, func(i int) bool {
		c := value[i]
		return c < ' ' || c > '~' || c == '%' || c == ' ' && (i == 0 || i == len(value)-1) ||
			c == 'N' && strings.HasPrefix(value[i:], serverPrefix)
	})
}

// decode returns the message that has these headers in a queue.
func decode(queue string, h nats.Header, body []byte) broker.Message {
	text := func(s string) string { return s }
	if h.Get(escapedHeader) != "" {
		text = unescape
	}
	m := broker.Message{Body: body}
	fields := textFields(&m)
	for name, values := range h {
		switch {
		case len(values) == 0, strings.HasPrefix(name, serverPrefix):
		case !strings.HasPrefix(name, ownPrefix):
			if m.Headers == nil {
				m.Headers = map[string]any{}
			}
			m.Headers[text(name)] = text(strings.Join(values, ", "))
		case name == priorityHeader:
			priority, _ := strconv.ParseUint(values[0], 10, 8)
			m.Priority = uint8(priority)
		case name == timestampHeader:
			m.Timestamp, _ = time.Parse(time.RFC3339Nano, values[0])
		default:
			if i := slices.IndexFunc(fields[:], func(f textField) bool { return f.header == name }); i >= 0 {
				*fields[i].value = text(values[0])
			}
		}
	}
	if m.ID == "" {
		m.ID = h.Get(nats.MsgIdHdr)
	}
	if m.Exchange == "" && m.RoutingKey == "" {
		m.RoutingKey = queue
	}
	return m
}
