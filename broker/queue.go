package broker

import "time"

// InternalPrefix starts the name of every queue and exchange that wasmworker makes for its own use.
const InternalPrefix = "wasmworker."

// Queue is a durable queue to make.
type Queue struct {
	Name string
	// Type is "quorum" or "classic" on RabbitMQ. "" is the broker's safest.
	Type string
	// MaxPriority asks for that many levels of priority, where the type has them.
	MaxPriority uint8
	// Ordered says that exclusive subscriptions will consume it.
	Ordered bool
	// Retries says that a worker will send it delayed messages, so that what those need is made too.
	Retries bool
	// Hold is the longest that a subscriber will keep one delivery.
	Hold time.Duration
}

// ExchangeKind is how an exchange matches keys.
type ExchangeKind string

// The kinds of exchange, with the meaning that AMQP gives them.
const (
	Direct ExchangeKind = "direct"
	Fanout ExchangeKind = "fanout"
	Topic  ExchangeKind = "topic"
)

// Unknown stands for a count that the broker does not give.
const Unknown = -1

// QueueInfo describes a queue.
type QueueInfo struct {
	Name           string
	Type           string // "" if the broker does not say
	State          string
	Ready          int
	Unacknowledged int // or Unknown
	Consumers      int
	// Priorities is how many levels of priority the queue tells apart: 1 for none, or Unknown.
	Priorities int
}

// ConnectionInfo describes one client of the broker.
type ConnectionInfo struct {
	Name    string
	User    string
	Address string
	State   string
	Since   time.Time
}
