package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/singleflight"

	"github.com/wasmworker/wasmworker/broker"
)

const goodbyeTimeout = 2 * time.Second

// link is a connection that is made again when it is next needed.
type link struct {
	role      string
	nodes     []endpoint
	preferred *atomic.Int32 // the node that last answered any link
	life      context.Context
	log       *slog.Logger
	onLoss    func()

	current atomic.Pointer[connection]
	flights singleflight.Group
}

// up returns the connection if it is open, and otherwise nil.
func (l *link) up() *connection {
	if conn := l.current.Load(); conn != nil && !conn.IsClosed() {
		return conn
	}
	return nil
}

func (l *link) get(ctx context.Context) (*connection, error) {
	if l.life.Err() != nil {
		return nil, errClosed
	}
	if conn := l.up(); conn != nil {
		return conn, nil
	}
	return share(ctx, &l.flights, "", l.dial)
}

func (l *link) dial() (*connection, error) {
	if conn := l.up(); conn != nil {
		return conn, nil
	}
	var failures error
	first := int(l.preferred.Load())
	for i := range l.nodes {
		n := (first + i) % len(l.nodes)
		client, w, err := l.nodes[n].dial(l.life, l.role)
		if err != nil {
			if failures != nil {
				err = fmt.Errorf("%w. Also: %w", failures, err)
			}
			failures = err
			continue
		}
		conn := &connection{Connection: client, wire: w, node: l.nodes[n], since: time.Now()}
		go l.watch(conn, conn.rearm(), client.NotifyBlocked(make(chan amqp.Blocking, 8)))
		l.preferred.Store(int32(n))
		l.current.Store(conn)
		if l.life.Err() != nil {
			w.Close()
			return nil, errClosed
		}
		return conn, nil
	}
	return nil, failures
}

// watch follows a connection's alarms until it closes.
func (l *link) watch(conn *connection, raise context.CancelCauseFunc, alarms <-chan amqp.Blocking) {
	for alarm := range alarms {
		if alarm.Active {
			l.log.Warn("RabbitMQ blocks publishing", "reason", alarm.Reason)
			raise(fmt.Errorf("publishing is %w: RabbitMQ is %s", broker.ErrRefused, alarm.Reason))
		} else {
			l.log.Info("RabbitMQ takes publications again")
			raise = conn.rearm()
		}
	}
	if l.life.Err() == nil {
		l.log.Warn("lost a connection to RabbitMQ", "role", l.role, "node", conn.node.addr, "error", conn.wire.failure())
		l.onLoss()
	}
}

func (l *link) close() {
	conn := l.current.Load()
	if conn == nil {
		return
	}
	if !conn.blocked() {
		defer time.AfterFunc(goodbyeTimeout, func() { conn.wire.Close() }).Stop()
		_ = conn.Close() // the socket is closed either way
	}
	conn.wire.Close()
}

// connection is one life of a link.
type connection struct {
	*amqp.Connection
	wire    *wire
	node    endpoint
	since   time.Time
	alarm   atomic.Pointer[context.Context] // ends when the broker blocks the connection
	flights singleflight.Group

	mu   sync.Mutex
	idle []*channel
}

func (c *connection) rearm() context.CancelCauseFunc {
	alarm, raise := context.WithCancelCause(context.Background())
	c.alarm.Store(&alarm)
	return raise
}

func (c *connection) blocked() bool { return (*c.alarm.Load()).Err() != nil }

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

// borrow lends a channel for calls that leave no state on it.
func (c *connection) borrow(use func(*channel) error) (err error) {
	const maxIdle = 4
	var ch *channel
	c.mu.Lock()
	if last := len(c.idle) - 1; last >= 0 {
		ch, c.idle = c.idle[last], slices.Delete(c.idle, last, last+1)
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

// ask makes calls on a channel of the control connection.
func ask[T any](ctx context.Context, b *Broker, call func(*channel) (T, error)) (none T, err error) {
	conn, err := b.control.get(ctx)
	if err != nil {
		return none, err
	}
	return await(ctx, func() (value T, err error) {
		err = conn.borrow(func(ch *channel) (err error) {
			value, err = call(ch)
			return err
		})
		return value, err
	}, nil)
}

// tell is ask for calls that have no answer.
func (b *Broker) tell(ctx context.Context, call func(*channel) error) error {
	_, err := ask(ctx, b, func(ch *channel) (struct{}, error) { return struct{}{}, call(ch) })
	return err
}
