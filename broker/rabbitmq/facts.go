package rabbitmq

import (
	"context"
	"errors"
	"regexp"
	"strconv"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/wasmworker/wasmworker/broker"
)

// facts are what kind of queue a name stands for. AMQP has no call that tells, but the broker's
// refusals do. Each leaves a line in its log, so the answers are kept.
type facts struct {
	kind       string // "" if the broker did not say
	priorities int
	limit      int  // how many returns a message survives, as far as can be told
	certain    bool // the limit allows for policies
	ours       bool // it was declared as this driver declares
	lasting    bool // it is known not to be auto-delete
}

// defaultDeliveryLimit is that of a 4.x quorum queue.
const defaultDeliveryLimit = 20

// renewAt is the number of returns at which a message is replaced by a copy. A policy can set a limit
// that AMQP does not show, so that is early, unless the message's place in the queue matters.
func (f facts) renewAt(keepOrder bool) int {
	if f.certain || keepOrder {
		return max(f.limit-2, 1)
	}
	return min(max(f.limit-2, 1), 2)
}

func (b *Broker) facts(ctx context.Context, queue string) (facts, error) {
	d := b.queueState(queue)
	d.mu.Lock()
	known := d.facts
	d.mu.Unlock()
	if known != nil {
		return *known, nil
	}
	f, err := b.learn(ctx, queue)
	if err == nil {
		d.with(func() { d.facts = &f })
	}
	return f, err
}

func (b *Broker) learn(ctx context.Context, queue string) (f facts, err error) {
	conn, err := b.control.get(ctx)
	if err != nil {
		return f, err
	}
	args := b.arguments(ctx, queue, restingArgs())
	// A refusal about a long name is cut short, or not made at all, which leaves only to guess right.
	for _, kind := range []string{classic, quorum} {
		if args == nil {
			args = b.arguments(ctx, queue, amqp.Table{amqp.QueueTypeArg: kind})
		}
	}
	if f.kind, _ = args[amqp.QueueTypeArg].(string); f.kind == "" {
		if f.kind, err = b.queueType(ctx, queue); err != nil {
			return f, err
		}
	}
	limit, limited := args["x-delivery-limit"].(int64)
	f.priorities, f.limit, f.ours = broker.Unknown, defaultDeliveryLimit, limit == noDeliveryLimit
	switch {
	case f.kind == classic || f.kind == stream:
		f.limit, f.certain, f.lasting = noDeliveryLimit, true, args["auto_delete"] == false
		if top, _ := args["x-max-priority"].(int64); args != nil || f.kind == stream {
			f.priorities = int(top) + 1
		}
		return f, nil
	case args != nil && conn.isThree():
		f.limit = noDeliveryLimit
	}
	f.priorities = conn.quorumPriorities()
	if limited && limit >= 0 {
		f.limit = int(min(limit, noDeliveryLimit))
	} else if limited && !conn.isThree() {
		f.limit = noDeliveryLimit
	}
	return f, nil
}

func (c *connection) version() string {
	version, _ := c.Properties["version"].(string)
	return version
}

func (c *connection) isThree() bool { return strings.HasPrefix(c.version(), "3.") }

func (c *connection) quorumPriorities() int {
	switch {
	case c.isThree():
		return 1
	case twoPriorities.MatchString(c.version()):
		return 2
	}
	return broker.Unknown
}

var (
	twoPriorities = regexp.MustCompile(`^4\.[012]\.`)
	typeNamed     = regexp.MustCompile(`of queue type rabbit_(\w+)_queue$`)
	inequivalent  = regexp.MustCompile(`^inequivalent arg '([\w-]+)' .* but current is (?:none|(?:the value )?'(.*?)'(?: of type '(\w+)')?)$`)
)

// queueType starts a consumer that no type of queue allows: only a stream takes an offset, and a
// stream wants a prefetch. It needs only the right to read.
func (b *Broker) queueType(ctx context.Context, queue string) (string, error) {
	err := b.tell(ctx, queue, func(ch *channel) error {
		defer ch.Close()
		_, err := ch.Consume(queue, "", false, false, false, false, amqp.Table{"x-stream-offset": "next"})
		return err
	})
	text := refused(err, amqp.PreconditionFailed)
	if match := typeNamed.FindStringSubmatch(text); match != nil {
		return match[1], nil
	}
	switch {
	case strings.HasPrefix(text, "consumer prefetch count is not set"):
		return stream, nil
	case errors.Is(err, broker.ErrNotFound):
		return "", notFound("queue", queue)
	case text+refused(err, amqp.AccessRefused)+refused(err, amqp.ResourceLocked)+refused(err, amqp.InternalError) != "":
		return "", nil
	}
	return "", err
}

// arguments returns those of a queue's arguments that the broker compares, or nil. It declares the
// queue with a guess, and corrects what each refusal names, until there is none.
func (b *Broker) arguments(ctx context.Context, queue string, guess amqp.Table) amqp.Table {
	if b.noDeclare {
		return nil
	}
	// This is not compared, and is invalid, so a queue that has gone meanwhile is not made again.
	guess["x-max-age"] = "never"
	durable, autoDelete := true, false
	for range 16 {
		err := b.tell(ctx, queue, func(ch *channel) error {
			_, err := ch.QueueDeclare(queue, durable, autoDelete, false, false, guess)
			return err
		})
		if err == nil {
			guess["auto_delete"] = autoDelete // no argument, but compared like one
			return guess
		}
		match := inequivalent.FindStringSubmatch(refused(err, amqp.PreconditionFailed))
		if match == nil {
			break
		}
		name, value, kind := match[1], match[2], match[3]
		number, notNumber := strconv.ParseInt(value, 10, 64)
		switch {
		case name == "durable":
			durable = !durable
		case name == "auto_delete":
			autoDelete = !autoDelete
		case name == amqp.QueueTypeArg && value != quorum:
			if guess[name] = classic; value != "" && value != classic {
				return nil
			}
			delete(guess, "x-delivery-limit")
		case strings.HasSuffix(match[0], "current is none"):
			delete(guess, name)
		case kind == "bool":
			guess[name] = value == "true"
		case kind != "longstr" && notNumber == nil:
			guess[name] = number
		default:
			guess[name] = value
		}
	}
	return nil
}

// currentFacts adds what the management API, if there is one, knows of policies. Those can change at
// any time, so this is not kept.
func (b *Broker) currentFacts(ctx context.Context, queue string) (facts, error) {
	f, err := b.facts(ctx, queue)
	if err == nil && !f.certain && b.management != nil {
		if q, err := b.management.queue(ctx, queue); err == nil {
			q.applyLimit(&f)
		} else if ctx.Err() == nil {
			b.log.Warn("cannot see whether a policy limits the deliveries of a queue", "queue", queue, "error", err)
		}
	}
	return f, err
}
