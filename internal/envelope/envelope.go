// Package envelope reads and writes the JSON wrapper that carries a payload's requeue count:
//
//	{"Payload":…,"RequeueCount":1,"MessageId":"…","EnqueuedAt":"…","TraceId":null,"Version":1}
//
// The payload is never re-encoded, so it keeps its bytes through any number of requeues.
package envelope

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Envelope is a payload with what is known of its past. For a bare payload the rest is zero.
type Envelope struct {
	Payload    []byte
	Requeues   int
	MessageID  string
	TraceID    string
	EnqueuedAt time.Time

	// What another writer put in, to be passed on as it came.
	version []byte
	others  []member
}

// The start and the end of the payload in an envelope that Encode wrote.
const (
	beforePayload = `{"Payload":`
	afterPayload  = `,"RequeueCount":`
)

const whitespace = " \t\r\n"

var errNoPayload = errors.New("the message has no payload")

// Decode reads a body that is an envelope or a bare payload. The result shares the body's memory.
func Decode(body []byte) (Envelope, error) {
	return decode(body, true)
}

// DecodeBare reads a body as a bare payload, even if it has the shape of an envelope.
func DecodeBare(body []byte) (Envelope, error) {
	return decode(body, false)
}

func decode(body []byte, unwrap bool) (Envelope, error) {
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	if isNothing(body) {
		return Envelope{}, errNoPayload
	}
	if !utf8.Valid(body) {
		return Envelope{}, errors.New("the body is not JSON: it is not UTF-8 text")
	}
	// Whether it is an envelope is known only at its end. The members of a usual one are kept until then.
	var few [8]member
	var hasPayload, hasCount bool
	count := 0
	err := scan(body, func(m member) {
		if count++; count <= len(few) {
			few[count-1] = m
		}
		hasPayload = hasPayload || m.is("Payload")
		hasCount = hasCount || m.is("RequeueCount")
	})
	if err != nil {
		return Envelope{}, fmt.Errorf("the body is not JSON: %w", err)
	}
	if !unwrap || !hasPayload || !hasCount {
		return Envelope{Payload: body}, nil
	}
	var e Envelope
	if count > len(few) {
		_ = scan(body, func(m member) { e.take(body, m) }) // it passed above
	} else {
		for _, m := range few[:count] {
			e.take(body, m)
		}
	}
	if isNothing(e.Payload) {
		return Envelope{Requeues: e.Requeues, MessageID: e.MessageID}, errNoPayload
	}
	return e, nil
}

func isNothing(value []byte) bool {
	value = bytes.Trim(value, whitespace)
	return len(value) == 0 || string(value) == "null"
}

// take reads one member. Metadata that cannot be read is as good as absent: it is no reason to
// refuse the payload.
func (e *Envelope) take(body []byte, m member) {
	switch {
	case m.is("Payload"):
		e.Payload = m.value
		// The space around a payload that Encode wrapped was the producer's, and is part of it.
		rest := bytes.TrimLeft(body[m.end:], whitespace)
		if m.first && bytes.HasPrefix(body, []byte(beforePayload)) && bytes.HasPrefix(rest, []byte(afterPayload)) {
			e.Payload = body[len(beforePayload) : len(body)-len(rest)]
		}
	case m.is("RequeueCount"):
		e.Requeues = Count(text(m.value))
	case m.is("MessageId"):
		e.MessageID = id(m.value)
	case m.is("TraceId"):
		e.TraceID = id(m.value)
	case m.is("EnqueuedAt"):
		e.EnqueuedAt = parseTime(text(m.value))
	case m.is("Version"):
		if _, err := strconv.ParseInt(string(m.value), 10, 32); err == nil {
			e.version = m.value
		}
	default:
		e.others = append(e.others, m)
	}
}

// id reads an id. One of more than 1 KiB is unreadable, since an id is kept in memory and logged.
func id(value []byte) string {
	if len(value) > 1<<10 {
		return ""
	}
	return text(value)
}

// Count reads a requeue count. What is negative or no number is 0, and what is too large for .NET's
// int is past every limit, not round again.
func Count(s string) int {
	if s == "" || s[0] < '0' || s[0] > '9' {
		return 0
	}
	n, _ := strconv.ParseFloat(s, 64) // 0 if malformed, infinite if out of range
	return int(min(n, math.MaxInt32-1))
}

func parseTime(s string) time.Time {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05"} {
		if t, err := time.Parse(layout, s); err == nil {
			return t
		}
	}
	return time.Time{}
}

// Encode writes the envelope, in the letter case that .NET readers expect.
func (e *Envelope) Encode() []byte {
	b := make([]byte, 0, len(e.Payload)+200)
	b = append(append(b, beforePayload...), e.Payload...)
	b = strconv.AppendInt(append(b, afterPayload...), int64(e.Requeues), 10)
	b = appendText(append(b, `,"MessageId":`...), e.MessageID)
	b = appendText(append(b, `,"EnqueuedAt":`...), e.EnqueuedAt.UTC().Format(time.RFC3339Nano))
	b = appendText(append(b, `,"TraceId":`...), e.TraceID)
	b = append(b, `,"Version":`...)
	if b = append(b, e.version...); e.version == nil {
		b = append(b, '1')
	}
	for _, m := range e.others {
		b = append(append(append(append(b, ','), m.name...), ':'), m.value...)
	}
	return append(b, '}')
}

func appendText(b []byte, s string) []byte {
	if s == "" {
		return append(b, "null"...)
	}
	b, _ = jsontext.AppendQuote(b, s) // what is not UTF-8 becomes U+FFFD
	return b
}

// Wraps reports whether a body of this content type may be put in an envelope. A type that names a
// format of its own, such as CloudEvents or MassTransit, has readers that an envelope would break.
func Wraps(contentType string) bool {
	mediaType, _, _ := strings.Cut(contentType, ";")
	switch strings.ToLower(strings.TrimSpace(mediaType)) {
	case "", "json", "application/json", "text/json", "text/plain", "application/octet-stream":
		return true
	}
	return false
}
