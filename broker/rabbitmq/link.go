package rabbitmq

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/semaphore"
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
		conn := &connection{Connection: client, wire: w, node: l.nodes[n], since: time.Now(), asking: semaphore.NewWeighted(maxAsking)}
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
	wire       *wire
	node       endpoint
	since      time.Time
	expendable bool                            // see aside
	alarm      atomic.Pointer[context.Context] // ends when the broker blocks the connection
	flights    singleflight.Group
	asking     *semaphore.Weighted

	mu   sync.Mutex
	idle []*channel
}

func (c *connection) rearm() context.CancelCauseFunc {
	alarm, raise := context.WithCancelCause(context.Background())
	c.alarm.Store(&alarm)
	return raise
}

func (c *connection) blocked() bool { return (*c.alarm.Load()).Err() != nil }
