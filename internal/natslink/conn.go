// Package natslink is the connection to a NATS server that the broker driver and the state store share.
//
// The client library's own reconnection is off. It would send buffered requests to a server that may
// have lost what they refer to, so each connection lives once, and a [Link] dials the next.
package natslink

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/wasmworker/wasmworker/internal/wait"
)

// Patience is how long a request waits for the server to say anything.
const Patience = 20 * time.Second

// clusterPatience is shorter, because a request to a leader that has just died is never answered.
const clusterPatience = 5 * time.Second

// The ways in which a request gets no answer.
var (
	ErrLost     = errors.New("the connection to the NATS server was lost")
	ErrNoAnswer = errors.New("the NATS server did not answer")
	ErrClosed   = errors.New("the connection to the NATS server is closed")
)

// Conn is one life of a connection.
type Conn struct {
	*nats.Conn
	lost     chan struct{}
	retiring chan struct{}
	inbox    string
	patience time.Duration

	mu      sync.Mutex
	users   int
	last    uint64
	waiting map[uint64]*question
}

// question is the requests of one Ask. The connection's mutex guards it.
type question struct {
	answers []*nats.Msg
	missing int
	done    chan struct{}
}

// Connect makes a connection from options that name the servers.
func Connect(options nats.Options, log *slog.Logger) (*Conn, error) {
	c := &Conn{
		lost: make(chan struct{}), retiring: make(chan struct{}),
		inbox: nats.NewInbox() + ".", waiting: map[uint64]*question{},
	}
	options.Name = clientName()
	options.AllowReconnect = false
	options.Timeout = 5 * time.Second
	options.PingInterval, options.MaxPingsOut = 5*time.Second, 3
	options.FlusherTimeout = Patience
	options.ClosedCB = func(*nats.Conn) { close(c.lost) }
	options.AsyncErrorCB = func(_ *nats.Conn, _ *nats.Subscription, err error) {
		log.Warn("the NATS connection reports an error", "error", err)
	}
	var err error
	if c.Conn, err = options.Connect(); err != nil {
		return nil, err
	}
	if c.patience = Patience; c.ConnectedClusterName() != "" {
		c.patience = clusterPatience
	}
	if _, err := c.Listen(c.inbox+">", c.answered); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Listen subscribes without the library's limits, past which it would drop messages. Whoever asks for
// messages bounds them.
func (c *Conn) Listen(subject string, handler nats.MsgHandler) (*nats.Subscription, error) {
	sub, err := c.Subscribe(subject, handler)
	if err == nil {
		err = sub.SetPendingLimits(-1, -1)
	}
	return sub, lost(err)
}

// Lost is closed when the connection has ended.
func (c *Conn) Lost() <-chan struct{} { return c.lost }

// Retiring is closed when the server has asked its clients to finish and leave.
func (c *Conn) Retiring() <-chan struct{} { return c.retiring }

// Retire lets nobody else use the connection, and closes it when its users have released it.
func (c *Conn) Retire() {
	c.mu.Lock()
	if !wait.Over(c.retiring) {
		close(c.retiring)
	}
	idle := c.users == 0
	c.mu.Unlock()
	if idle {
		c.Close()
	}
}

func (c *Conn) acquire() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if wait.Over(c.retiring) || wait.Over(c.lost) {
		return false
	}
	c.users++
	return true
}

// Release ends a use that [Link.Acquire] began.
func (c *Conn) Release() {
	c.mu.Lock()
	c.users--
	last := c.users == 0 && wait.Over(c.retiring)
	c.mu.Unlock()
	if last {
		c.Close()
	}
}

// Ask sends requests without waiting in between, and returns their answers in the same order.
func (c *Conn) Ask(ctx context.Context, requests ...*nats.Msg) ([]*nats.Msg, error) {
	return c.AskEach(ctx, len(requests), func(i int) *nats.Msg { return requests[i] })
}

// AskEach is Ask for n requests that are made as they are sent. It is done with one before it wants the next.
func (c *Conn) AskEach(ctx context.Context, n int, each func(i int) *nats.Msg) ([]*nats.Msg, error) {
	q := &question{answers: make([]*nats.Msg, n), missing: n, done: make(chan struct{})}
	if q.missing == 0 {
		return nil, nil
	}
	c.mu.Lock()
	c.last++
	id := c.last
	c.waiting[id] = q
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.waiting, id)
	}()

	prefix := c.inbox + strconv.FormatUint(id, 10) + "."
	for i := range n {
		request := each(i)
		request.Reply = prefix + strconv.Itoa(i)
		if err := c.Send(request); err != nil {
			return nil, err
		}
	}
	return c.await(ctx, q, n)
}

func (c *Conn) await(ctx context.Context, q *question, missing int) ([]*nats.Msg, error) {
	tick := time.NewTicker(c.patience)
	defer tick.Stop()
	for {
		select {
		case <-q.done:
			return q.answers, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-c.lost:
			if wait.Over(q.done) {
				return q.answers, nil
			}
			return nil, ErrLost
		case <-tick.C:
			c.mu.Lock()
			before := missing
			missing = q.missing
			c.mu.Unlock()
			if missing == before {
				return nil, c.silence()
			}
		}
	}
}

// silence names a refused permission, which the server reports beside the request and not to it.
func (c *Conn) silence() error {
	if err := c.LastError(); errors.Is(err, nats.ErrPermissionViolation) {
		return fmt.Errorf("%w: %w", ErrNoAnswer, err)
	}
	return ErrNoAnswer
}

// AskForMany sends a request that has several answers. They arrive until stop is called; those beyond
// room unread ones are dropped.
func (c *Conn) AskForMany(request *nats.Msg, room int) (answers <-chan *nats.Msg, stop func(), err error) {
	arrived := make(chan *nats.Msg, room)
	request.Reply = nats.NewInbox()
	sub, err := c.ChanSubscribe(request.Reply, arrived)
	if err != nil {
		return nil, nil, lost(err)
	}
	stop = func() { _ = sub.Unsubscribe() } // it fails only with the connection
	if err := c.Send(request); err != nil {
		stop()
		return nil, nil, err
	}
	return arrived, stop, nil
}

// Send publishes a message that gets no answer.
func (c *Conn) Send(m *nats.Msg) error { return lost(c.PublishMsg(m)) }

func lost(err error) error {
	if errors.Is(err, nats.ErrConnectionClosed) {
		return ErrLost
	}
	return err
}

func (c *Conn) answered(m *nats.Msg) {
	first, second, _ := strings.Cut(strings.TrimPrefix(m.Subject, c.inbox), ".")
	id, _ := strconv.ParseUint(first, 10, 64)
	i, _ := strconv.ParseUint(second, 10, 64)
	c.mu.Lock()
	defer c.mu.Unlock()
	if q := c.waiting[id]; q != nil && i < uint64(len(q.answers)) && q.answers[i] == nil {
		q.answers[i] = m
		if q.missing--; q.missing == 0 {
			close(q.done)
		}
	}
}
