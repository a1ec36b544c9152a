package broker

import "time"

// Message is a body with what travels beside it.
type Message struct {
	ID              string
	CorrelationID   string
	ContentType     string
	ContentEncoding string
	Type            string
	ReplyTo         string
	AppID           string
	Priority        uint8
	Timestamp       time.Time

	// Exchange and RoutingKey say where the message was first published. A driver fills them in on
	// delivery. When a message that has them is published again, they travel on with it and route
	// nothing.
	Exchange   string
	RoutingKey string

	// Headers hold strings on every broker, and on RabbitMQ any AMQP value. What a driver adds for
	// its own use is not among them, and it leaves out of a publication what would misdirect a copy.
	Headers map[string]any
	Body    []byte
}

// Address is where a publication goes: one queue, or else an exchange under a key.
type Address struct {
	Queue    string
	Exchange string
	Key      string
}

// Publication is a message to send. Two with the same ID are two messages.
type Publication struct {
	To    Address
	Delay time.Duration // it arrives no earlier; see [Delayer]
	Message
	// Frozen says that the body never changes, so a driver need not copy it to keep it.
	Frozen bool
}

// Delivery is a message that a subscription or a browser holds.
type Delivery struct {
	Message
	// Redelivered is true if a consumer may have held the message before and not released it. It is
	// never false for a message that a host died with.
	Redelivered bool
	// Tag is the driver's own name for the delivery.
	Tag uint64
}
