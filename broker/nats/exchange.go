package nats

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/natslink"
)

// Exchanges and bindings are empty messages in one stream. Their subjects say everything, so that one
// request reads an exchange whole: EXCHANGE.is.KIND and EXCHANGE.to.QUEUE.KEY.
const (
	topologyStream = "wasmworker_topology"
	topologyPrefix = "wasmworker.topology."
	healthSubject  = topologyPrefix + "health"
)

type exchange struct {
	kind     broker.ExchangeKind
	bindings []binding
}

type binding struct{ queue, key string }

// record stores a message in the topology stream, which it makes if need be.
func (b *Broker) record(ctx context.Context, c *natslink.Conn, m *nats.Msg) error {
	err := c.Call(ctx, m, nil)
	if !errors.Is(err, natslink.ErrNobody) {
		return classify(err)
	}
	if b.noDeclare {
		return broker.ErrNotFound
	}
	err = c.CreateStream(ctx, jetstream.StreamConfig{
		Name: topologyStream, Subjects: []string{topologyPrefix + ">"}, Storage: jetstream.FileStorage, MaxMsgsPerSubject: 1,
	})
	if err == nil {
		err = c.Call(ctx, m, nil)
	}
	return classify(err)
}

func readExchange(ctx context.Context, c *natslink.Conn, name string) (x exchange, err error) {
	if err := checkName("exchange", name); err != nil {
		return x, err
	}
	prefix := topologyPrefix + token(name) + "."
	info, err := streamInfo(ctx, c, topologyStream, prefix+">")
	if err != nil {
		return x, fmt.Errorf("exchange %q: %w", name, classify(err))
	}
	for subject := range info.State.Subjects {
		switch words := strings.Split(strings.TrimPrefix(subject, prefix), "."); {
		case len(words) == 2 && words[0] == "is":
			x.kind = broker.ExchangeKind(words[1])
		case len(words) == 3 && words[0] == "to":
			x.bindings = append(x.bindings, binding{unescape(words[1]), unescape(words[2])})
		}
	}
	if x.kind == "" {
		return x, fmt.Errorf("exchange %q: %w", name, broker.ErrNotFound)
	}
	return x, nil
}

// CreateExchange implements [broker.Topology].
func (b *Broker) CreateExchange(ctx context.Context, name string, kind broker.ExchangeKind) error {
	if kind != broker.Direct && kind != broker.Fanout && kind != broker.Topic {
		return fmt.Errorf("exchange %q: kind %q: %w: use direct, fanout or topic", name, kind, broker.ErrInvalid)
	}
	return b.declare(ctx, func(c *natslink.Conn) error {
		if _, err := readExchange(ctx, c, name); b.noDeclare || !errors.Is(err, broker.ErrNotFound) {
			return err
		}
		is := topologyPrefix + token(name) + ".is."
		err := b.record(ctx, c, &nats.Msg{Subject: is + string(kind), Header: nats.Header{
			jetstream.ExpectedLastSubjSeqHeader: {"0"}, jetstream.ExpectedLastSubjSeqSubjHeader: {is + "*"},
		}})
		if err != nil && !natslink.Conflict(err) {
			return fmt.Errorf("exchange %q: %w", name, err)
		}
		return nil
	})
}

// Bind implements [broker.Topology].
func (b *Broker) Bind(ctx context.Context, queueName, exchangeName, key string) error {
	q, err := queueNamed(queueName)
	if err != nil {
		return err
	}
	if err := checkKey(key); err != nil {
		return err
	}
	return b.declare(ctx, func(c *natslink.Conn) error {
		if _, err := streamInfo(ctx, c, q.stream, ""); err != nil {
			return q.fail(err)
		}
		x, err := readExchange(ctx, c, exchangeName)
		if err != nil || slices.Contains(x.bindings, binding{queueName, key}) {
			return err
		}
		err = broker.ErrNotFound
		if !b.noDeclare {
			err = b.record(ctx, c, &nats.Msg{Subject: bindingSubject(token(exchangeName), queueName, token(key))})
		}
		if err != nil {
			return fmt.Errorf("binding of queue %q to exchange %q with key %q: %w", queueName, exchangeName, key, err)
		}
		return nil
	})
}

func bindingSubject(exchangeToken, queue, keyToken string) string {
	return topologyPrefix + exchangeToken + ".to." + token(queue) + "." + keyToken
}

// exchangeCache reads each exchange once.
type exchangeCache map[string]exchangeRead

type exchangeRead struct {
	exchange
	err error
}

// route returns the queues that an address reaches, each once.
func (cache exchangeCache) route(b *Broker, to broker.Address) ([]string, error) {
	if err := checkKey(to.Key); err != nil {
		return nil, err
	}
	x, read := cache[to.Exchange]
	if !read {
		x.exchange, x.err = natslink.Call(b.ctx, b.link, func(c *natslink.Conn) (exchange, error) {
			return readExchange(b.ctx, c, to.Exchange)
		})
		cache[to.Exchange] = x
	}
	if x.err != nil {
		return nil, x.err
	}
	var queues []string
	for _, bound := range x.bindings {
		if matches(x.kind, bound.key, to.Key) {
			queues = append(queues, bound.queue)
		}
	}
	if len(queues) == 0 {
		return nil, fmt.Errorf("exchange %q, key %q: %w", to.Exchange, to.Key, broker.ErrNoRoute)
	}
	slices.Sort(queues)
	return slices.Compact(queues), nil
}

func matches(kind broker.ExchangeKind, pattern, key string) bool {
	if kind != broker.Topic {
		return kind == broker.Fanout || pattern == key
	}
	want, have := words(pattern), words(key)
	// After a mismatch only the last # need take another word, which keeps this quadratic at worst.
	w, h, hash, resume := 0, 0, -1, 0
	for h < len(have) {
		switch {
		case w < len(want) && want[w] == "#":
			hash, resume = w, h
			w++
		case w < len(want) && (want[w] == "*" || want[w] == have[h]):
			w, h = w+1, h+1
		case hash >= 0:
			resume++
			w, h = hash+1, resume
		default:
			return false
		}
	}
	return !slices.ContainsFunc(want[w:], func(word string) bool { return word != "#" })
}

// words splits a key as AMQP does: the empty key has none.
func words(key string) []string {
	if key == "" {
		return nil
	}
	return strings.Split(key, ".")
}

func checkKey(key string) error {
	if len(key) > maxName {
		return fmt.Errorf("key %.40q: %w: a key has at most %d bytes", key, broker.ErrInvalid, maxName)
	}
	return nil
}
