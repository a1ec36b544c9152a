package nats

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"strings"

	"github.com/wasmworker/wasmworker/broker"
)

// The names below are stored on servers, and so never change.
const (
	queuePrefix = "wasmworker.queue."
	// maxName is AMQP's limit, so that a config means the same on every broker.
	maxName = 255
)

// queue is a queue's name, and what JetStream calls its parts.
type queue struct {
	name   string
	stream string
	prefix string // of all its subjects
}

func queueNamed(name string) (queue, error) {
	if err := checkName("queue", name); err != nil {
		return queue{}, err
	}
	// A stream's name is also a folder's, perhaps where case is not told apart, so it ends in a hash.
	slug := []byte(name[:min(len(name), 32)])
	for i, c := range slug {
		if !plain(c) {
			slug[i] = '_'
		}
	}
	sum := sha256.Sum256([]byte(name))
	return queue{name: name, stream: fmt.Sprintf("wasmworker_%s_%x", slug, sum[:12]), prefix: queuePrefix + token(name) + "."}, nil
}

func checkName(kind, name string) error {
	if name == "" || len(name) > maxName {
		return fmt.Errorf("%s %.40q: %w: a name has 1 to %d bytes", kind, name, broker.ErrInvalid, maxName)
	}
	return nil
}

// Messages that are due have one more token: "in", or the id of their run. Others have two.
func (q queue) all() string            { return q.prefix + ">" }
func (q queue) due() string            { return q.prefix + "*" }
func (q queue) in() string             { return q.prefix + "in" }
func (q queue) later(id string) string { return q.prefix + "later." + id }
func (q queue) body(id string) string  { return q.prefix + "body." + id }

// fail names the queue in an error.
func (q queue) fail(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("queue %q: %w", q.name, classify(err))
}

func plain(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '-' || c == '_'
}

// token turns any text into one token of a subject.
func token(text string) string {
	if text == "" {
		return "%"
	}
	return escape(text, new([256]bool), func(i int) bool { return !plain(text[i]) })
}

// escape percent-encodes the bytes of text at the positions that special picks. It is not asked
// about those that are safe anywhere.
func escape(text string, safe *[256]bool, special func(i int) bool) string {
	const hex = "0123456789ABCDEF"
	var out strings.Builder
	copied := 0
	for i := 0; i < len(text); i++ {
		for i < len(text) && safe[text[i]] {
			i++
		}
		if i < len(text) && special(i) {
			out.WriteString(text[copied:i])
			out.Write([]byte{'%', hex[text[i]>>4], hex[text[i]&15]})
			copied = i + 1
		}
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}

// unescape undoes token and escape. What neither wrote is left as it is.
func unescape(text string) string {
	if text == "%" {
		return ""
	}
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}
