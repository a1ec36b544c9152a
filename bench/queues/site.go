package main

import (
	"log/slog"
	"path/filepath"

	"github.com/wasmworker/wasmworker/bench/internal/rig"
	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/broker/nats"
	"github.com/wasmworker/wasmworker/broker/rabbitmq"
	"github.com/wasmworker/wasmworker/internal/testkit/natsd"
	"github.com/wasmworker/wasmworker/internal/testkit/rabbit"
)

// The places where a queue can be.
const (
	quorum   = "quorum"
	classic  = "classic"
	embedded = "embedded"
	external = "NATS"
	syncing  = "syncing" // a NATS server that syncs every write, as the embedded one does
)

// A site is a broker, with the type of its queues. The product's driver fills and counts them, for
// every contender alike.
type site struct {
	name, url string
	queueType string // "" on NATS
	pid       int    // of the broker, if known
	open      func() broker.Broker
}

var quiet = slog.New(slog.DiscardHandler)

func (l *lab) site(name string) *site {
	if s := l.sites[name]; s != nil {
		return s
	}
	s := &site{name: name}
	switch name {
	case quorum:
		node := rig.Must(rabbit.Start(ctx, rabbit.Options{}))
		l.later(node.Close)
		s.url, s.queueType, s.pid = node.URL(), quorum, rig.Must(node.PID())
		s.open = func() broker.Broker {
			return rig.Must(rabbitmq.Open(ctx, rabbitmq.Options{URLs: []string{s.url}, Logger: quiet}))
		}
	case classic:
		*s = *l.site(quorum)
		s.name, s.queueType = classic, classic
	case embedded:
		s.url = embedded
		s.open = func() broker.Broker { return rig.Must(nats.OpenEmbedded(ctx, l.dataDir(), quiet)) }
	default:
		var config []string
		if name == syncing {
			config = append(config, "jetstream { sync_interval: always }")
		}
		server := rig.Must(natsd.Start(ctx, config...))
		l.later(server.Close)
		s.url = server.URL()
		s.open = func() broker.Broker {
			return rig.Must(nats.Open(ctx, nats.Options{URLs: []string{s.url}, Logger: quiet}))
		}
	}
	l.sites[name] = s
	return s
}

// bareSite is where a bare client has the durability that the product has at a site.
func (l *lab) bareSite(s *site) *site {
	if s.name == embedded {
		return l.site(syncing)
	}
	return s
}

func (l *lab) dataDir() string { return filepath.Join(l.Dir, ".wasmworker") }

// with holds a connection only for a while, because whoever opens the embedded broker first serves it.
func (s *site) with(do func(broker.Broker)) {
	b := s.open()
	do(b)
	rig.Check(b.Close())
}

// left counts the messages of a queue. RabbitMQ leaves out those that a consumer holds.
func left(b broker.Broker, queue string) int {
	info := rig.Must(b.Queue(ctx, queue))
	return info.Ready + max(info.Unacknowledged, 0)
}
