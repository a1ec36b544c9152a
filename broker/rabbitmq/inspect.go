package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wasmworker/wasmworker/broker"
)

// Queue describes a queue. Its ready messages and consumers are counted now. Unacknowledged needs the
// management API, whose figures are some seconds old.
func (b *Broker) Queue(ctx context.Context, name string) (broker.QueueInfo, error) {
	q, err := b.sureCount(ctx, name)
	if err != nil {
		b.distrust(broker.Address{Queue: name})
		return broker.QueueInfo{}, err
	}
	f, err := b.facts(ctx, name)
	if err != nil {
		return broker.QueueInfo{}, err
	}
	info := broker.QueueInfo{
		Name: name, Type: f.kind, State: "running", Priorities: f.priorities,
		Ready: q.Messages, Consumers: q.Consumers, Unacknowledged: broker.Unknown,
	}
	if b.management != nil {
		// The API is for diagnostics, and a worker must not depend on it.
		if managed, err := b.management.queue(ctx, name); err == nil {
			managed.describe(&info)
		} else {
			b.log.Debug("the management API did not describe a queue", "queue", name, "error", err)
		}
	}
	return info, nil
}

// Queues lists the virtual host's queues, which only the management API can.
func (b *Broker) Queues(ctx context.Context) ([]broker.QueueInfo, error) {
	if b.management == nil {
		return nil, fmt.Errorf("listing queues is %w by AMQP; set broker.management_url, or name the queues", broker.ErrUnsupported)
	}
	all, err := b.management.queues(ctx)
	if err != nil {
		return nil, err
	}
	conn, err := b.control.get(ctx)
	if err != nil {
		return nil, err
	}
	var infos []broker.QueueInfo
	for _, managed := range all {
		if strings.HasPrefix(managed.Name, broker.InternalPrefix) {
			continue
		}
		info := broker.QueueInfo{
			Name: managed.Name, Ready: managed.Ready, Consumers: managed.Consumers,
			State: "running", Priorities: conn.quorumPriorities(), Unacknowledged: broker.Unknown,
		}
		managed.describe(&info)
		if !managed.Exclusive && info.State == "running" {
			q, err := b.count(ctx, managed.Name)
			if errors.Is(err, broker.ErrNotFound) {
				continue
			} else if err == nil {
				info.Ready, info.Consumers = q.Messages, q.Consumers
			}
		}
		infos = append(infos, info)
	}
	slices.SortFunc(infos, func(a, b broker.QueueInfo) int { return cmp.Compare(a.Name, b.Name) })
	return infos, ctx.Err()
}

// Connections lists the virtual host's clients, or without the management API the driver's own.
func (b *Broker) Connections(ctx context.Context) ([]broker.ConnectionInfo, error) {
	if b.management != nil {
		return b.management.connections(ctx)
	}
	if _, err := b.control.get(ctx); err != nil {
		return nil, err
	}
	var infos []broker.ConnectionInfo
	for _, l := range b.links() {
		conn := l.up()
		if conn == nil {
			continue
		}
		info := broker.ConnectionInfo{
			Name: connectionName(l.role), Address: conn.wire.socket.LocalAddr().String(), State: "running", Since: conn.since,
		}
		if !conn.node.external {
			info.User = conn.node.user
		}
		if conn.blocked() {
			info.State = "blocked"
		}
		infos = append(infos, info)
	}
	return infos, nil
}
