package nats

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/batch"
	"github.com/wasmworker/wasmworker/internal/natslink"
)

const (
	// maxBatch is the server's limit for an atomic batch.
	maxBatch      = 1000
	maxBatchBytes = 8 << 20
	// minAtomic is the size from which a batch is worth the syncs that the server spends on staging it.
	minAtomic = 8
	// bytesPerSync is about how much the server writes or reads in the time of a sync.
	bytesPerSync = 256 << 10
)

// lane sends to one queue, one batch at a time.
type lane struct {
	b       *Broker
	q       queue
	waiting *batch.Queue[*outgoing]

	sent  int
	run   string
	place int
}

func newLane(b *Broker, q queue) *lane {
	l := &lane{b: b, q: q}
	l.waiting = batch.New(&b.workers, l.send)
	return l
}

func (l *lane) send(all []*outgoing) {
	for len(all) > 0 {
		n, size := 0, 0
		for ; n < min(len(all), maxBatch) && size < maxBatchBytes; n++ {
			size += len(all[n].body) + all[n].headers.size()
		}
		c, err := l.b.link.Acquire(l.b.ctx)
		if err != nil {
			for _, o := range all {
				o.call.done(l.q.fail(err))
			}
			return
		}
		l.sendBatch(c, all[:n], size)
		c.Release()
		clear(all[:n])
		all = all[n:]
	}
}

func (l *lane) sendBatch(c *natslink.Conn, all []*outgoing, size int) {
	var full error
	if l.b.folder != nil {
		full = l.b.folder.Room(size)
	}
	messages := all[:0]
	for _, o := range all {
		err := full
		if err == nil {
			err = o.call.ctx.Err()
		}
		if err == nil && !fits(c, o.headers, o.body) {
			err = spill(l.b.ctx, c, l.q, o)
		}
		if err != nil {
			o.call.done(l.explain(c, err))
			continue
		}
		l.address(o)
		messages = append(messages, o)
	}

	outcome := l.store(c, messages, size)
	var last, explained error
	for i := range messages {
		err := outcome(i)
		if err != nil {
			l.run = "" // its places may have a gap
			if !errors.Is(err, last) {
				last, explained = err, l.explain(c, err)
			}
			err = explained
		} else if i == 0 {
			l.b.refusal.Store(nil)
		}
		messages[i].call.done(err)
	}
}

// address gives a message its subject, and the headers that go with that.
func (l *lane) address(o *outgoing) {
	l.sent++
	switch {
	case !o.due.IsZero():
		o.subject = l.q.later(nuid.Next())
		l.q.schedule(&o.headers, o.due)
	case l.sent < minAtomic: // a process that sends one message starts no run
		o.subject = l.q.in()
	default:
		if l.run == "" || l.place == runLength {
			l.run, l.place = l.q.prefix+nuid.Next(), 0
		}
		l.place++
		o.subject = l.run
		o.headers.add(placeHeader, strconv.Itoa(l.place))
	}
}

// store sends messages and returns the outcome of each. On the embedded server they go as an atomic
// batch, because only those share a sync. But staging writes them twice, which for large ones costs more.
func (l *lane) store(c *natslink.Conn, messages []*outgoing, size int) func(i int) error {
	if l.b.folder != nil && len(messages) >= minAtomic && size/len(messages) < bytesPerSync {
		err := l.commit(c, messages)
		return func(int) error { return err }
	}
	each := onTheWire(messages)
	answers, err := c.AskEach(l.b.ctx, len(messages), each)
	if err == nil && l.between(c, answers) {
		answers, err = c.AskEach(l.b.ctx, len(messages), each)
	}
	return func(i int) error {
		if err != nil || isConfirm(answers[i].Data) {
			return err
		}
		return natslink.Decode(answers[i], nil)
	}
}

// onTheWire returns a function that gives each message as the client library takes it, until its next call.
func onTheWire(messages []*outgoing) func(i int) *nats.Msg {
	m := &nats.Msg{Header: nats.Header{}}
	return func(i int) *nats.Msg {
		o := messages[i]
		*m = nats.Msg{Subject: o.subject, Header: o.headers.into(m.Header), Data: o.body}
		return m
	}
}

// isConfirm spares the usual answer from being decoded.
func isConfirm(answer []byte) bool {
	return bytes.HasPrefix(answer, []byte(`{"stream":`)) && !bytes.Contains(answer, []byte(`"error"`))
}

// between reports whether a batch reached nobody only because the stream was between leaders, and it has
// one now. Nothing of that batch is stored, so sending it again repeats nothing.
func (l *lane) between(c *natslink.Conn, answers []*nats.Msg) bool {
	return len(answers) > 0 && c.ConnectedClusterName() != "" &&
		!slices.ContainsFunc(answers, func(m *nats.Msg) bool { return natslink.Status(m) != "503" }) &&
		natslink.Code(c.API(l.b.ctx, "STREAM.INFO."+l.q.stream, nil, nil)) != natslink.CodeStreamNotFound &&
		c.AwaitStream(l.b.ctx, l.q.in()) == nil
}

func (l *lane) commit(c *natslink.Conn, messages []*outgoing) error {
	id, each := []string{nuid.Next()}, onTheWire(messages)
	for i := 0; ; i++ {
		m := each(i)
		m.Header["Nats-Batch-Id"] = id
		m.Header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
		if i == len(messages)-1 {
			m.Header.Set("Nats-Batch-Commit", "1")
			return c.Call(l.b.ctx, m, nil)
		}
		if err := c.Send(m); err != nil {
			return err
		}
	}
}

// explain finds the cause of a failure that does not name it.
func (l *lane) explain(c *natslink.Conn, err error) error {
	var cause error
	if errors.Is(err, natslink.ErrNobody) { // no stream, or one without a leader
		cause = c.API(l.b.ctx, "STREAM.INFO."+l.q.stream, nil, nil)
	} else if l.b.folder != nil && (errors.Is(err, natslink.ErrLost) || natslink.Code(err) != 0) {
		cause = l.b.folder.Health()
	}
	if cause != nil {
		err = cause
	}
	if err = l.q.fail(err); errors.Is(err, broker.ErrRefused) {
		l.b.refusal.Store(&refusal{err, time.Now()})
	}
	return err
}
