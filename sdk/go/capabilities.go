package wasmworker

import (
	"errors"
	"strconv"
	"strings"
	"sync"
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

// calling keeps a call and the reading of its reply together, since another goroutine's call would
// replace the reply.
var calling sync.Mutex

type reply struct {
	status       int32
	body, header []byte
}

func call(capability func() int32) (reply, error) {
	calling.Lock()
	defer calling.Unlock()
	r := reply{status: capability(), body: hostcall.Host.Read(hostcall.Reply), header: hostcall.Host.Read(hostcall.ReplyHeaders)}
	if r.status >= 0 {
		return r, nil
	}
	kind := ErrFailed
	switch r.status {
	case hostcall.Denied:
		kind = ErrDenied
	case hostcall.Invalid:
		kind = ErrInvalid
	case hostcall.TooLarge:
		kind = ErrTooLarge
	}
	return r, &callError{kind: kind, cause: string(r.body)}
}

// KV is a store private to the worker, granted by allow.kv. A change takes effect at once, whatever
// the verdict turns out to be. A ttl of 0 never expires.
type KV struct{}

// Get returns a key's value, and whether the key is there.
func (KV) Get(key string) (value []byte, found bool, err error) {
	r, err := call(func() int32 { return hostcall.Host.Get(key) })
	if r.status != 1 {
		return nil, false, err
	}
	return r.body, true, nil
}

// Set sets a key.
func (KV) Set(key string, value []byte, ttl time.Duration) error {
	_, err := call(func() int32 { return hostcall.Host.Set(key, value, milliseconds(ttl)) })
	return err
}

// Add sets a key only if it is absent, and reports whether it did.
func (KV) Add(key string, value []byte, ttl time.Duration) (added bool, err error) {
	r, err := call(func() int32 { return hostcall.Host.Add(key, value, milliseconds(ttl)) })
	return r.status == 1, err
}

// Delete removes a key, if it is there.
func (KV) Delete(key string) error {
	_, err := call(func() int32 { return hostcall.Host.Delete(key) })
	return err
}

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
	answer, err := send(hostcall.Host.HTTP, fields, r.Header, r.Body)
	if err != nil {
		return nil, err
	}
	return &Response{StatusCode: int(answer.status), Header: hostcall.ParseFields(answer.header), Body: answer.body}, nil
}

func send(capability func(fields, body []byte) int32, arguments []byte, header Header, body []byte) (reply, error) {
	for name := range header {
		// The host would take it for an argument, so a forwarded header could redirect the call.
		if strings.HasPrefix(name, ":") {
			return reply{}, &callError{kind: ErrInvalid, cause: "a header's name cannot start with a colon: " + name}
		}
	}
	return call(func() int32 { return capability(hostcall.AppendFields(arguments, header), body) })
}

func argument(fields []byte, name, value string) []byte {
	if value == "" {
		return fields
	}
	return hostcall.AppendField(fields, name, value)
}
