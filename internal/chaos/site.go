package main

import (
	"context"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/broker/nats"
	"github.com/wasmworker/wasmworker/broker/rabbitmq"
	"github.com/wasmworker/wasmworker/internal/testkit/natsd"
	"github.com/wasmworker/wasmworker/internal/testkit/rabbit"
)

// The brokers.
const (
	embedded   = "embedded"
	natsServer = "nats"
	rabbitNode = "rabbitmq"
	cluster    = "cluster"
)

// A site is a real broker.
type site struct {
	name    string
	dataDir string   // which all hosts share
	urls    []string // none for the embedded broker
	server  server   // the one server, if it is a process of its own
	nodes   []*rabbit.Node
	noDisk  error // why the embedded broker has no small disk to fill
	close   func() error
}

type server interface {
	Kill()
	Restart(context.Context) error
}

// After a kill, RabbitMQ sends a delayed message on only once it has waited 3 minutes for a confirm
// that died. That wait is all that this shortens.
const impatient = "{dead_letter_worker_publisher_confirm_timeout, 5000}"

func openSite(ctx context.Context, name, dir string) (*site, error) {
	s := &site{name: name, dataDir: filepath.Join(dir, "data"), close: func() error { return nil }}
	switch name {
	case embedded:
		var unmount func() error
		if unmount, s.noDisk = mountSmallDisk(s.dataDir); s.noDisk == nil {
			s.close = unmount
		}
	case natsServer:
		server, err := natsd.Start(ctx)
		if err != nil {
			return nil, err
		}
		s.urls, s.server, s.close = []string{server.URL()}, server, server.Close
	default:
		size := 1
		if name == cluster {
			size = 3
		}
		c, err := rabbit.StartCluster(ctx, size, rabbit.Options{Management: true, Advanced: impatient})
		if err != nil {
			return nil, err
		}
		if s.urls, s.nodes, s.close = c.URLs(), c.Nodes, c.Close; size == 1 {
			s.server = c.Nodes[0]
		}
	}
	return s, nil
}

// connect returns a client that no proxy stands in front of.
func (s *site) connect(ctx context.Context) (broker.Broker, error) {
	switch s.name {
	case embedded:
		return nats.OpenEmbedded(ctx, s.dataDir, nil)
	case natsServer:
		return nats.Open(ctx, nats.Options{URLs: s.urls})
	}
	return rabbitmq.Open(ctx, rabbitmq.Options{URLs: s.urls})
}

// limit makes a RabbitMQ queue refuse publications while it has a message ready.
func (s *site) limit(ctx context.Context, queue string) (lift func() error, err error) {
	const path = "policies/%2F/full"
	err = s.nodes[0].API(ctx, http.MethodPut, path, map[string]any{
		"pattern": "^" + regexp.QuoteMeta(queue) + "$", "apply-to": "queues",
		"definition": map[string]any{"max-length": 1, "overflow": "reject-publish"},
	}, nil)
	return func() error { return s.nodes[0].API(ctx, http.MethodDelete, path, nil, nil) }, err
}

// deleteBare deletes a queue as RabbitMQ's console does, and leaves what the driver keeps beside it.
func (s *site) deleteBare(ctx context.Context, queue string) error {
	return s.nodes[0].API(ctx, http.MethodDelete, "queues/%2F/"+url.PathEscape(queue), nil, nil)
}
