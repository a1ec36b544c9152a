// Package broker is the portable contract between wasmworker and a message broker. The drivers are
// in the packages below it, and brokertest holds the suite that each of them passes.
//
// A driver connects when it is made, and after that reconnects by itself whenever a call needs a
// connection. A call that was under way when the connection broke fails; none is silently repeated.
// All methods are safe for concurrent use, and return once their context ends.
package broker

import (
	"context"
	"time"
)

// Broker is the whole contract. Code that needs less asks for one of the parts.
type Broker interface {
	Connection
	Topology
	Publisher
	Subscriber
	Inspector
}

// Connection is the state of a driver's link to its broker.
type Connection interface {
	// Connected reports, without asking the broker, whether the link is up.
	Connected() bool
	// Health returns nil if the broker answers and accepts publishes, and otherwise the cause.
	Health(ctx context.Context) error
	// Close disconnects. Unacknowledged deliveries return to their queues.
	Close() error
}

// Topology makes and removes queues and exchanges. Making what exists changes nothing and is no
// error, whatever arguments it was made with. A driver that was told not to declare only looks, and
// names what is missing in an [ErrNotFound].
type Topology interface {
	CreateQueue(ctx context.Context, queue Queue) error
	CreateExchange(ctx context.Context, name string, kind ExchangeKind) error
	// Bind routes to queue what is published to exchange under a key that matches.
	Bind(ctx context.Context, queue, exchange, key string) error
	// Purge removes the ready messages of a queue and returns their number.
	Purge(ctx context.Context, queue string) (int, error)
	DeleteQueue(ctx context.Context, queue string) error
}

// Publisher sends messages.
type Publisher interface {
	// Publish starts sending and returns a channel that yields one value: nil once the broker has
	// stored every one of the publications, or else the first failure, when any of them may or may
	// not be stored. Calls share batches and confirms, never wait for a batch to fill, and reach a
	// queue in the order in which they were made. Publish blocks while too much is unconfirmed. The
	// publications must not be changed until the channel yields.
	Publish(ctx context.Context, publications ...Publication) <-chan error
}

// Subscriber consumes queues.
type Subscriber interface {
	// Subscribe starts consuming a queue. The context bounds only this call.
	Subscribe(ctx context.Context, queue string, options SubscribeOptions) (Subscription, error)
}

// Inspector looks at queues without consuming them.
type Inspector interface {
	// Queue describes one queue, or returns ErrNotFound.
	Queue(ctx context.Context, name string) (QueueInfo, error)
	// Queues describes the users' queues by name, without the internal ones. A driver that cannot
	// list them, as RabbitMQ without its management API, returns ErrUnsupported.
	Queues(ctx context.Context) ([]QueueInfo, error)
	// Connections describes the broker's clients, as far as the driver can see them.
	Connections(ctx context.Context) ([]ConnectionInfo, error)
	// Browse shows visit the messages that were ready in a queue when the call began, oldest first
	// as far as the broker allows, and removes those that it is told to. However often it is called,
	// it loses no other message. visit may keep what it is shown. Where a look would break the order
	// of an exclusive subscription it returns ErrOrdered, and where another browser hides the
	// messages ErrBusy.
	Browse(ctx context.Context, queue string, options BrowseOptions, visit Visitor) error
}

// Delayer is a Broker that can hold a message back. Any other ignores [Publication.Delay].
type Delayer interface {
	// MaxDelay is the longest delay that Publish accepts.
	MaxDelay() time.Duration
	// Pending reports whether delayed messages are still on their way to a queue.
	Pending(ctx context.Context, queue string) (bool, error)
}
