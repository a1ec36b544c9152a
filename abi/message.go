package abi

import "time"

// Message is what a handler is given. The handler must not change it, nor keep it past its call.
type Message struct {
	Payload       []byte
	ID            string
	CorrelationID string
	TraceID       string
	Queue         string
	Exchange      string // where the message was first published
	RoutingKey    string
	ContentType   string
	Attempt       int       // from 1
	EnqueuedAt    time.Time // zero if the producer did not say
	Headers       []Field
}

// Header returns the value of the first header of that name, or "".
func (m *Message) Header(name string) string {
	for _, f := range m.Headers {
		if f.Name == name {
			return f.Value
		}
	}
	return ""
}

// Publication is a message that a handler wants sent, to a queue or else to an exchange.
type Publication struct {
	Queue         string
	Exchange      string
	RoutingKey    string
	CorrelationID string // "" inherits that of the message being handled
	ContentType   string
	Priority      uint8
	Delay         time.Duration
	Headers       []Field
	Body          []byte
}
