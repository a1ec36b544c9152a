package admin

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/deadletter"
	"github.com/wasmworker/wasmworker/internal/service"
)

// QueueRef names a queue.
type QueueRef struct {
	Queue string `json:"queue"`
}

// QueueNames selects queues.
type QueueNames struct {
	Names []string `json:"name,omitempty" jsonschema:"default: all, or on RabbitMQ without its management API those of the workers"`
}

// Queue describes a queue.
type Queue struct {
	Name           string `json:"name"`
	Type           string `json:"type"`
	State          string `json:"state"`
	Messages       int    `json:"messages"`
	Ready          int    `json:"ready"`
	Unacknowledged *int   `json:"unacknowledged" jsonschema:"null where the broker does not say"`
	Consumers      int    `json:"consumers"`
}

// ListQueues is `queue list`.
var ListQueues = many(route{id: "listQueues", method: http.MethodGet, path: "/queues", summary: "List queues with their counts"},
	func(c *call, in QueueNames, emit func(Queue) error) error {
		infos, err := c.queues(in.Names)
		return emitAll(infos, err, func(q broker.QueueInfo) error {
			shown := Queue{Name: c.short(q.Name), Type: q.Type, State: q.State, Messages: q.Ready, Ready: q.Ready, Consumers: q.Consumers}
			if q.Unacknowledged != broker.Unknown {
				shown.Messages, shown.Unacknowledged = q.Ready+q.Unacknowledged, &q.Unacknowledged
			}
			return emit(shown)
		})
	})

func (c *call) queues(names []string) (infos []broker.QueueInfo, err error) {
	named := len(names) > 0
	if !named && c.tenant != nil {
		names = c.service.TenantQueues(c.tenant.Name)
	} else if !named {
		if infos, err = c.service.Broker.Queues(c); !errors.Is(err, broker.ErrUnsupported) {
			return infos, err
		}
		for _, u := range c.units() {
			for _, q := range u.Settings.Queues() {
				if !strings.HasPrefix(q.Name, broker.InternalPrefix) {
					names = append(names, q.Name)
				}
			}
		}
		if len(names) == 0 {
			return nil, service.BadInput("AMQP cannot list queues; name them, as in `queue list invoices`, or set broker.management_url")
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if named {
			if name, err = c.queue(name); err != nil {
				return nil, err
			}
		}
		info, err := c.service.Broker.Queue(c, name)
		if errors.Is(err, broker.ErrNotFound) && !named {
			info, err = broker.QueueInfo{Name: name, State: "missing"}, nil
		}
		if err != nil {
			return nil, err
		}
		infos = append(infos, info)
	}
	return infos, nil
}

// Look is a look at the head of a queue.
type Look struct {
	QueueRef
	Limit uint32 `json:"limit,omitempty" jsonschema:"default 10"`
}

// Peek is `queue peek`.
var Peek = many(route{id: "peek", method: http.MethodGet, path: "/queues/{queue}/messages", summary: "Show the first messages of a queue, and leave them in it"},
	func(c *call, in Look, emit func(deadletter.Message) error) error {
		queue, err := c.queue(in.Queue)
		if err != nil {
			return err
		}
		u, options := c.service.Serving(queue), broker.BrowseOptions{Limit: int(cmp.Or(in.Limit, 10))}
		if u != nil && u.Settings.OrderBy != "" && c.service.Config().Broker.Kind() == config.RabbitMQ {
			return fmt.Errorf("%s: %w (%s has order_by): RabbitMQ can only show a message by delivering it", in.Queue, broker.ErrOrdered, c.nameOf(u))
		}
		options.Owned = u == nil && slices.ContainsFunc(c.units(), func(u *service.Unit) bool { return string(u.Settings.DLQ) == queue })
		return c.service.Broker.Browse(c, queue, options, func(d *broker.Delivery) (broker.Removal, error) {
			m := deadletter.Show(d)
			m.Exchange, m.RoutingKey = c.short(m.Exchange), c.short(m.RoutingKey)
			return nil, emit(m)
		})
	})

// NewQueue is a queue to make.
type NewQueue struct {
	QueueRef
	Type        string `json:"type,omitempty" jsonschema:"on RabbitMQ: quorum (default) or classic"`
	MaxPriority uint8  `json:"max_priority,omitempty" jsonschema:"for a classic queue"`
}

// Created says whether a queue was made.
type Created struct {
	QueueRef
	Created bool `json:"created" jsonschema:"false if it was there, and has been left as it is"`
}

// CreateQueue is `queue create`.
var CreateQueue = one(route{id: "createQueue", method: http.MethodPut, path: "/queues/{queue}", operator: true, summary: "Make a durable queue, unless it exists"},
	func(c *call, in NewQueue) (Created, error) {
		q := c.service.Queue(in.Queue)
		q.Type, q.MaxPriority = strings.ToLower(in.Type), in.MaxPriority
		_, missing := c.service.Broker.Queue(c, q.Name)
		return Created{in.QueueRef, missing != nil}, c.service.Broker.CreateQueue(c, q)
	})

// Binding routes an exchange to a queue.
type Binding struct {
	QueueRef
	Exchange string `json:"exchange"`
	Key      string `json:"key,omitempty"`
}

// Bind is `queue bind`.
var Bind = one(route{id: "bind", method: http.MethodPost, path: "/queues/{queue}/bindings", operator: true, summary: "Route to a queue what an exchange gets under a key"},
	func(c *call, in Binding) (Binding, error) {
		c.note("exchange", in.Exchange, "key", in.Key)
		return in, c.service.Broker.Bind(c, in.Queue, in.Exchange, in.Key)
	})

// Purged counts the messages that a purge removed.
type Purged struct {
	QueueRef
	Purged int `json:"purged"`
}

// Purge is `queue purge`.
var Purge = one(route{id: "purge", method: http.MethodPost, path: "/queues/{queue}/purge", summary: "Remove the ready messages of a queue"},
	func(c *call, in QueueRef) (Purged, error) {
		queue, err := c.queue(in.Queue)
		if err != nil {
			return Purged{}, err
		}
		n, err := c.service.Broker.Purge(c, queue)
		c.note("purged", n)
		return Purged{in, n}, err
	})

// DeleteQueue is `queue delete`.
var DeleteQueue = one(route{id: "deleteQueue", method: http.MethodDelete, path: "/queues/{queue}", operator: true, summary: "Remove a queue with its messages"},
	func(c *call, in QueueRef) (Done, error) { return done(c.service.Broker.DeleteQueue(c, in.Queue)) })

// NewExchange is an exchange to make.
type NewExchange struct {
	Exchange string `json:"exchange"`
	Type     string `json:"type,omitempty" jsonschema:"direct, fanout or topic (default)"`
}

// CreateExchange is `exchange create`.
var CreateExchange = one(route{id: "createExchange", method: http.MethodPut, path: "/exchanges/{exchange}", operator: true, summary: "Make a durable exchange, unless it exists"},
	func(c *call, in NewExchange) (Done, error) {
		kind := cmp.Or(broker.ExchangeKind(strings.ToLower(in.Type)), broker.Topic)
		if !slices.Contains([]broker.ExchangeKind{broker.Direct, broker.Fanout, broker.Topic}, kind) {
			return Done{}, service.BadInput("type: %q is not one of direct, fanout, topic", in.Type)
		}
		return done(c.service.Broker.CreateExchange(c, in.Exchange, kind))
	})

// Connection describes one client of the broker.
type Connection struct {
	Name    string    `json:"name"`
	User    string    `json:"user"`
	Address string    `json:"address"`
	State   string    `json:"state"`
	Since   time.Time `json:"since,omitzero"`
}

// ListConnections is `connections`.
var ListConnections = many(route{id: "listConnections", method: http.MethodGet, path: "/connections", operator: true, summary: "List the broker's clients"},
	func(c *call, _ None, emit func(Connection) error) error {
		infos, err := c.service.Broker.Connections(c)
		return emitAll(infos, err, func(info broker.ConnectionInfo) error { return emit(Connection(info)) })
	})
