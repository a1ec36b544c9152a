package wasmworker

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/wasmworker/wasmworker/sdk/go/internal/hostcall"
)

// The kinds of error that a capability returns, for [errors.Is]. The error's own text gives the cause.
var (
	ErrDenied   = errors.New("the worker's config does not allow it")
	ErrInvalid  = errors.New("the arguments are wrong")
	ErrTooLarge = errors.New("past a limit of size or count")
	ErrFailed   = errors.New("the other side failed") // a later try may work
)

type callError struct {
	kind  error
	cause string
}

func (e *callError) Error() string { return e.cause }
func (e *callError) Unwrap() error { return e.kind }

func check(status int32) error {
	if status >= 0 {
		return nil
	}
	kind := ErrFailed
	switch status {
	case hostcall.Denied:
		kind = ErrDenied
	case hostcall.Invalid:
		kind = ErrInvalid
	case hostcall.TooLarge:
		kind = ErrTooLarge
	}
	return &callError{kind: kind, cause: text(hostcall.Reply)}
}

// KV is a store private to the worker, granted by allow.kv. A change takes effect at once, whatever
// the verdict turns out to be. A ttl of 0 never expires.
type KV struct{}

// Get returns a key's value, and whether the key is there.
func (KV) Get(key string) (value []byte, found bool, err error) {
	if status := hostcall.Host.Get(key); status != 1 {
		return nil, false, check(status)
	}
	return hostcall.Host.Read(hostcall.Reply), true, nil
}

// Set sets a key.
func (KV) Set(key string, value []byte, ttl time.Duration) error {
	return check(hostcall.Host.Set(key, value, milliseconds(ttl)))
}

// Add sets a key only if it is absent, and reports whether it did.
func (KV) Add(key string, value []byte, ttl time.Duration) (added bool, err error) {
	status := hostcall.Host.Add(key, value, milliseconds(ttl))
	return status == 1, check(status)
}

// Delete removes a key, if it is there.
func (KV) Delete(key string) error { return check(hostcall.Host.Delete(key)) }

// Publication is a message to send, to a queue or else to an exchange.
type Publication struct {
	Queue         string
	Exchange      string
	RoutingKey    string
	CorrelationID string // "" inherits that of the message being handled
	ContentType   string
	Priority      uint8
	Delay         time.Duration
	Header        Header
	Body          []byte
}

// Publish queues p, to be sent only if the message is acknowledged. allow.publish grants it.
func (*Message) Publish(p Publication) error {
	fields := argument(nil, ":queue", p.Queue)
	fields = argument(fields, ":exchange", p.Exchange)
	fields = argument(fields, ":routing-key", p.RoutingKey)
	fields = argument(fields, ":correlation-id", p.CorrelationID)
	fields = argument(fields, ":content-type", p.ContentType)
	if p.Priority > 0 {
		fields = argument(fields, ":priority", strconv.Itoa(int(p.Priority)))
	}
	if p.Delay > 0 {
		fields = argument(fields, ":delay-ms", strconv.FormatInt(milliseconds(p.Delay), 10))
	}
	_, err := send(hostcall.Host.Publish, fields, p.Header, p.Body)
	return err
}

// Request is an HTTP request for [Message.Fetch].
type Request struct {
	Method string // default GET
	URL    string
	Header Header
	Body   []byte
}

// Response is the whole answer to a [Request].
type Response struct {
	StatusCode int
	Header     Header // with names in lower case
	Body       []byte
}

// Fetch makes an HTTP request to an origin in allow.http. Any status code is a response, not an
// error. It links in nothing; package wasmhttp offers the same through net/http, at several megabytes.
func (*Message) Fetch(r Request) (*Response, error) {
	fields := argument(argument(nil, ":url", r.URL), ":method", r.Method)
	status, err := send(hostcall.Host.HTTP, fields, r.Header, r.Body)
	if err != nil {
		return nil, err
	}
	return &Response{
		StatusCode: int(status),
		Header:     hostcall.ParseFields(hostcall.Host.Read(hostcall.ReplyHeaders)),
		Body:       hostcall.Host.Read(hostcall.Reply),
	}, nil
}

func send(call func(fields, body []byte) int32, arguments []byte, header Header, body []byte) (int32, error) {
	for name := range header {
		// The host would take it for an argument, so a forwarded header could redirect the call.
		if strings.HasPrefix(name, ":") {
			return 0, &callError{kind: ErrInvalid, cause: "a header's name cannot start with a colon: " + name}
		}
	}
	status := call(hostcall.AppendFields(arguments, header), body)
	return status, check(status)
}

func argument(fields []byte, name, value string) []byte {
	if value == "" {
		return fields
	}
	return hostcall.AppendField(fields, name, value)
}
