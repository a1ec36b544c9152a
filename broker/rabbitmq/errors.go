package rabbitmq

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/wasmworker/wasmworker/broker"
)

var (
	errClosed       = errors.New("the connection to RabbitMQ has been closed")
	errDisconnected = errors.New("the connection to RabbitMQ was lost")
)

// refusal is the broker's reason for closing a channel or a connection.
type refusal struct {
	code int
	text string
}

func (r *refusal) Error() string {
	if r.code == amqp.AccessRefused && strings.Contains(r.text, "configure access") {
		return "RabbitMQ: " + r.text + "; grant the right, or set broker.declare: false and import what `wasmworker topology` prints"
	}
	return "RabbitMQ: " + r.text
}

// Is tells a queue that does not exist from one whose node is down, which has the same code.
func (r *refusal) Is(target error) bool {
	return target == broker.ErrNotFound && r.code == amqp.NotFound && strings.HasPrefix(r.text, "no ")
}

// translate turns an error of the client library into one that reads well, and leaves any other.
func translate(err error) error {
	var e *amqp.Error
	switch {
	case !errors.As(err, &e):
		return err
	case e.Server:
		return &refusal{code: e.Code, text: reason(e)}
	case e == amqp.ErrClosed:
		return errDisconnected
	case e == amqp.ErrChannelMax:
		return errors.New("the connection to RabbitMQ has no channel left; raise channel_max, or run fewer workers on a host")
	}
	return fmt.Errorf("%w: %s", errDisconnected, e.Reason)
}

// reason is an error's text on one line, without the name of its code.
func reason(err error) string {
	var e *amqp.Error
	if !errors.As(err, &e) {
		return err.Error()
	}
	text := e.Reason
	if _, rest, found := strings.Cut(text, " - "); found && e.Server {
		text = rest
	}
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\n", " "), "?") // 3.13 quotes names in Latin-1
}

// refused returns the broker's words if err is a refusal with that code, and otherwise "".
func refused(err error, code int) string {
	var r *refusal
	if errors.As(err, &r) && r.code == code {
		return r.text
	}
	return ""
}

func notFound(kind, name string) error {
	return fmt.Errorf("%s %q: %w", kind, name, broker.ErrNotFound)
}

// maxShort is the longest name, key or property that AMQP can carry.
const maxShort = 255

func checkShort(what, value string) error {
	if len(value) > maxShort {
		return fmt.Errorf("%s %.40q… has %d bytes, and over %d is %w", what, value, len(value), maxShort, broker.ErrInvalid)
	}
	return nil
}

// checkName refuses what the broker would take for another name: it strips line breaks, and reads no
// name as the queue last declared.
func checkName(kind, name string) error {
	if name == "" || strings.ContainsAny(name, "\r\n") || !utf8.ValidString(name) {
		return fmt.Errorf("%s name %.40q is %w: write one line of UTF-8", kind, name, broker.ErrInvalid)
	}
	return checkShort(kind, name)
}
