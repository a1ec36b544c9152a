package rabbitmq

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/wasmworker/wasmworker/broker"
)

// The types of queue.
const (
	quorum  = "quorum"
	classic = "classic"
	stream  = "stream"
)

const (
	// noDeliveryLimit is the one value that lifts the limit on both 3.13 and 4.x: on 3.13, -1 drops a
	// message at its first return.
	noDeliveryLimit = math.MaxInt32
	// maxHold is the consumer timeout of our queues. It does not follow Hold, because a queue's
	// arguments cannot change when the config does.
	maxHold = 365 * 24 * time.Hour
)

// layout is a part of the topology. The driver declares it, or looks for it, and Definitions prints it.
type layout struct {
	exchanges []exchangeSpec
	queues    []queueSpec
	bindings  []bindingSpec
}

type exchangeSpec struct {
	name string
	kind broker.ExchangeKind
	args amqp.Table
}

type queueSpec struct {
	name string
	args amqp.Table
}

type bindingSpec struct {
	source, key, target string
	toExchange          bool
}

func (l *layout) add(other layout) {
	l.exchanges = append(l.exchanges, other.exchanges...)
	l.queues = append(l.queues, other.queues...)
	l.bindings = append(l.bindings, other.bindings...)
}

// distinct leaves out what was added twice.
func (l layout) distinct() layout {
	return layout{
		firsts(l.exchanges, func(x exchangeSpec) string { return x.name }),
		firsts(l.queues, func(q queueSpec) string { return q.name }),
		firsts(l.bindings, func(b bindingSpec) bindingSpec { return b }),
	}
}

func firsts[T any, K comparable](all []T, identity func(T) K) (kept []T) {
	seen := map[K]bool{}
	for _, one := range all {
		if id := identity(one); !seen[id] {
			kept, seen[id] = append(kept, one), true
		}
	}
	return kept
}

// digest stands for an address in names and routing keys, where its own length or dots would not do.
func digest(to broker.Address) string {
	text := to.Queue
	if to.Exchange != "" {
		text = to.Exchange + "\n" + to.Key // no queue's name has a line break
	}
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

func gateName(to broker.Address) string { return broker.InternalPrefix + "gate." + digest(to) }

func tallyName(queue string) string { return beside("tally", queue) }
func turnName(queue string) string  { return beside("turn", queue) }
func lookName(queue string) string  { return beside("look", queue) }

func beside(role, queue string) string {
	return broker.InternalPrefix + role + "." + digest(broker.Address{Queue: queue})
}

// restingArgs make a quorum queue that never gives up on a message or on its consumer.
func restingArgs() amqp.Table {
	return amqp.Table{
		amqp.QueueTypeArg:       quorum,
		"x-delivery-limit":      int64(noDeliveryLimit),
		amqp.ConsumerTimeoutArg: maxHold.Milliseconds(),
	}
}

func oneQueue(name string, args amqp.Table) layout {
	return layout{queues: []queueSpec{{name, args}}}
}

// userQueue is the queue itself, without what the driver keeps beside it.
func userQueue(q broker.Queue) (queueSpec, error) {
	spec := queueSpec{q.Name, restingArgs()}
	if err := checkName("queue", q.Name); err != nil {
		return spec, err
	}
	if strings.HasPrefix(q.Name, "amq.") {
		return spec, fmt.Errorf("queue name %q is %w: RabbitMQ keeps amq. for itself", q.Name, broker.ErrInvalid)
	}
	switch q.Type {
	case "", quorum:
	case classic:
		spec.args[amqp.QueueTypeArg] = classic
		delete(spec.args, "x-delivery-limit")
		if q.MaxPriority > 0 {
			spec.args["x-max-priority"] = int64(q.MaxPriority)
		}
	default:
		return spec, fmt.Errorf("queue %q: type %q is %w; write quorum or classic", q.Name, q.Type, broker.ErrInvalid)
	}
	if q.Ordered {
		spec.args[amqp.SingleActiveConsumerArg] = true
	}
	return spec, checkHold(q.Name, q.Hold)
}

// companions is what the driver keeps beside a queue.
func companions(q broker.Queue) (l layout) {
	if q.Retries {
		l.add(gateLayout(broker.Address{Queue: q.Name}))
	}
	if q.Ordered {
		l.add(turnLayout(q.Name))
	}
	return l
}

func userExchange(name string, kind broker.ExchangeKind) (exchangeSpec, error) {
	if kind != broker.Direct && kind != broker.Fanout && kind != broker.Topic {
		return exchangeSpec{}, fmt.Errorf("exchange %q: kind %q is %w; write direct, fanout or topic", name, kind, broker.ErrInvalid)
	}
	return exchangeSpec{name: name, kind: kind}, checkName("exchange", name)
}
