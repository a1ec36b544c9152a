package rabbitmq

import (
	"context"
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/wasmworker/wasmworker/broker"
)

// channel is an AMQP channel that remembers why it closed.
type channel struct {
	*amqp.Channel
	conn   *connection
	closed chan struct{}
	cause  error // set before closed is closed
}

func (c *connection) open() (*channel, error) {
	opened, err := c.Channel()
	if err != nil {
		return nil, translate(err)
	}
	ch := &channel{Channel: opened, conn: c, closed: make(chan struct{}), cause: errDisconnected}
	notice := opened.NotifyClose(make(chan *amqp.Error, 1))
	go func() {
		if err := <-notice; err != nil {
			ch.cause = translate(err)
		}
		close(ch.closed)
	}()
	return ch, nil
}

// explain returns the reason for which a call on the channel failed.
func (ch *channel) explain(err error) error {
	if err != nil && ch.IsClosed() {
		<-ch.closed
		return ch.cause
	}
	return translate(err)
}

// ping is a round trip that needs no right, for a channel that has no prefetch.
func (ch *channel) ping() error { return ch.Qos(0, 0, false) }

// borrow lends a channel for calls that leave no state on it.
func (c *connection) borrow(use func(*channel) error) (err error) {
	const maxIdle = 4
	var ch *channel
	c.mu.Lock()
	if last := len(c.idle) - 1; last >= 0 {
		ch, c.idle = c.idle[last], c.idle[:last]
	}
	c.mu.Unlock()
	if ch == nil {
		if ch, err = c.open(); err != nil {
			return err
		}
	}
	if err = use(ch); errors.As(err, new(*amqp.Error)) {
		err = ch.explain(err)
	}
	c.mu.Lock()
	keep := !ch.IsClosed() && len(c.idle) < maxIdle
	if keep {
		c.idle = append(c.idle, ch)
	}
	c.mu.Unlock()
	if !keep {
		ch.Close()
	}
	return err
}

// maxAsking bounds the channels that questions take, of the 2,047 that a connection has by default.
const maxAsking = 64

// ask makes calls about a queue or an exchange, on a channel of the control connection.
func ask[T any](ctx context.Context, b *Broker, name string, call func(*channel) (T, error)) (none T, err error) {
	conn, err := b.control.get(ctx)
	if err != nil {
		return none, err
	}
	return await(ctx, func() (value T, err error) {
		if err := conn.asking.Acquire(ctx, 1); err != nil {
			return value, err
		}
		defer conn.asking.Release(1)
		use := func(ch *channel) (err error) {
			value, err = call(ch)
			return err
		}
		if conn.unquotable(name) {
			err = conn.aside(ctx, use)
		} else {
			err = conn.borrow(use)
		}
		return value, err
	}, nil)
}

// tell is ask for calls that have no answer.
func (b *Broker) tell(ctx context.Context, name string, call func(*channel) error) error {
	_, err := ask(ctx, b, name, func(ch *channel) (struct{}, error) { return struct{}{}, call(ch) })
	return err
}

// unquotable reports whether a refusal that quotes name may cost the connection. 4.x cuts its words to
// 255 characters, and fails if those are more than 255 bytes; 3.13 fails on any beyond Latin-1.
func (c *connection) unquotable(name string) bool {
	const safeBytes = 100
	quoted := name + c.node.vhost
	if c.isThree() {
		return strings.ContainsFunc(quoted, func(r rune) bool { return r > unicode.MaxLatin1 })
	}
	return len(quoted) > safeBytes && utf8.RuneCountInString(quoted) < len(quoted)
}

// aside lends a channel of a connection that nothing else depends on.
func (c *connection) aside(ctx context.Context, use func(*channel) error) error {
	client, w, err := c.node.dial(ctx, "control")
	if err != nil {
		return err
	}
	defer w.Close()
	defer client.Close()
	return (&connection{Connection: client, expendable: true}).borrow(use)
}

// missing reports whether err, from a look for a queue or an exchange, says that it does not exist.
func (ch *channel) missing(err error) bool {
	return errors.Is(err, broker.ErrNotFound) || ch.conn.expendable && refused(err, amqp.InternalError) != ""
}
