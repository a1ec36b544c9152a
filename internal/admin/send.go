package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/service"
	"github.com/wasmworker/wasmworker/worker"
)

// MaxBody is above the limit of any broker as it is installed.
const MaxBody = 128 << 20

const (
	messageType = "application/octet-stream"
	// headerSessionID is the header that a key sets, for order_by: header:session-id.
	headerSessionID = "session-id"
)

// Properties are what travels beside a body.
type Properties struct {
	ID            string   `json:"id,omitempty" jsonschema:"default: a random one"`
	CorrelationID string   `json:"correlation_id,omitempty"`
	ContentType   string   `json:"content_type,omitempty"`
	Headers       []string `json:"header,omitempty" jsonschema:"each as NAME=VALUE"`
}

// ApplyTo gives a message those of the properties that are set.
func (p *Properties) ApplyTo(m *broker.Message) error {
	m.ID, m.CorrelationID, m.ContentType = cmp.Or(p.ID, m.ID), cmp.Or(p.CorrelationID, m.CorrelationID), cmp.Or(p.ContentType, m.ContentType)
	if m.Headers == nil {
		m.Headers = map[string]any{}
	}
	for _, pair := range p.Headers {
		name, value, found := strings.Cut(pair, "=")
		if !found || name == "" {
			return service.BadInput("header: %q is not NAME=VALUE", pair)
		}
		m.Headers[name] = value
	}
	return nil
}

// Sending is one message, or one a line.
type Sending struct {
	QueueRef
	Upload
	Properties
	Lines    bool   `json:"lines,omitempty" jsonschema:"each line that is not blank is a message, and id gets the line's number added"`
	Key      string `json:"key,omitempty" jsonschema:"sets the header session-id"`
	Delay    string `json:"delay,omitempty" jsonschema:"such as 30s"`
	Priority uint8  `json:"priority,omitempty"`
	Exchange string `json:"exchange,omitempty" jsonschema:"publish there, with the queue of the path as the routing key"`
}

// Sent is what the broker has confirmed.
type Sent struct {
	Sent    int64    `json:"sent"`
	ID      string   `json:"id,omitempty"`
	Notices []string `json:"notices,omitempty"`
}

// Send is `send`.
var Send = one(route{id: "send", method: http.MethodPost, path: "/queues/{queue}/messages", upload: messageType, summary: "Publish the body, and answer once the broker has confirmed all of it"},
	func(c *call, in Sending) (sent Sent, err error) {
		p := broker.Publication{Message: broker.Message{Priority: in.Priority}}
		if err := in.ApplyTo(&p.Message); err != nil {
			return sent, err
		}
		if in.Key != "" {
			p.Headers[headerSessionID] = in.Key
		}
		if err := c.checkHeaders(p.Headers); err != nil {
			return sent, err
		}
		if p.Delay, err = config.ParseDuration(cmp.Or(in.Delay, "0")); err != nil {
			return sent, service.BadInput("delay: %w", err)
		}
		if d, ok := c.service.Broker.(broker.Delayer); ok && p.Delay > d.MaxDelay() {
			return sent, service.BadInput("delay: this broker holds a message for at most %s", d.MaxDelay())
		}
		if p.To, sent.Notices, err = c.address(&in); err != nil {
			return sent, err
		}
		invalid := c.newInvalids(&p)
		defer func() { sent.Notices = append(sent.Notices, invalid.notices()...) }()
		if in.Lines {
			sent.Sent, err = c.sendLines(p, in.Content, invalid)
			return sent, err
		}
		if p.Body, err = io.ReadAll(io.LimitReader(in.Content, int64(c.bodyLimit())+1)); err != nil {
			return sent, service.InputError{Err: err}
		}
		invalid.check(p.Body, 0)
		sent.Sent, sent.ID = 1, cmp.Or(p.ID, worker.NewID())
		p.ID = sent.ID
		confirm, err := c.publish(c, p)
		if err != nil {
			return sent, err
		}
		return sent, <-confirm
	})

func (c *call) bodyLimit() int {
	if c.tenant != nil {
		return int(min(c.tenant.Limits.Output, MaxBody))
	}
	return MaxBody
}

func (c *call) checkSize(size int) error {
	if size <= c.bodyLimit() {
		return nil
	}
	limit := map[bool]string{true: "the tenant's output limit", false: "the limit"}[c.tenant != nil]
	return &Error{Status: http.StatusRequestEntityTooLarge, Input: true, Message: fmt.Sprintf("the message is larger than %s of %s", limit, config.Size(c.bodyLimit()))}
}

func (c *call) checkHeaders(headers map[string]any) error {
	var fields []abi.Field
	for name, value := range headers {
		fields = append(fields, abi.Field{Name: name, Value: broker.HeaderText(value)})
	}
	if c.tenant != nil && abi.FieldsSize(fields) > service.MaxHeaders {
		return service.BadInput("header: a tenant's message may have %s of them", config.Size(service.MaxHeaders))
	}
	return nil
}

// address returns a sending's destination, which it makes if that is a missing queue.
func (c *call) address(in *Sending) (to broker.Address, notices []string, err error) {
	if in.Exchange != "" {
		return broker.Address{Exchange: c.exchange(in.Exchange), Key: in.Queue}, nil, nil
	}
	if to.Queue, err = c.queue(in.Queue); err != nil {
		return to, nil, err
	}
	b := c.service.Broker
	info, err := b.Queue(c, to.Queue)
	if errors.Is(err, broker.ErrNotFound) {
		if err := b.CreateQueue(c, c.service.Queue(to.Queue)); err != nil {
			return to, nil, err
		}
		notices = append(notices, "made the queue "+in.Queue)
		info, err = b.Queue(c, to.Queue)
	}
	if err == nil && in.Priority > 0 {
		notices = append(notices, "--priority: "+priorities(in.Queue, info))
	}
	return to, notices, nil // a queue that cannot be counted may still take messages, and if not the publication says so
}

func priorities(name string, q broker.QueueInfo) string {
	switch {
	case q.Priorities == broker.Unknown:
		return "a classic queue honours it up to its x-max-priority, if it has one; a quorum queue on RabbitMQ 4 knows normal (0 to 4) and high; on 3.13 it has no priorities"
	case q.Priorities == 1:
		return fmt.Sprintf("%s is a %s queue with no priorities, so the number is carried but ignored", name, q.Type)
	case q.Type == "quorum":
		return name + " is a quorum queue, which knows only normal (0 to 4) and high (5 and above), and serves two high to one normal"
	}
	return fmt.Sprintf("%s is a %s queue that honours 0 to %d, and takes anything higher as %[3]d", name, q.Type, q.Priorities-1)
}

func (c *call) publish(ctx context.Context, p broker.Publication) (<-chan error, error) {
	err := c.checkSize(len(p.Body))
	if err == nil && c.tenant != nil {
		err = c.tenant.Admit(ctx, c.tenant.Copies(c.short(p.To.Exchange)), p.Delay)
	}
	if err != nil {
		return nil, err
	}
	if p.Timestamp = time.Now(); p.ID == "" {
		p.ID = worker.NewID()
	}
	return c.service.Broker.Publish(ctx, p), nil
}
