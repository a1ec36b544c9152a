package nats

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/natslink"
)

// onQueue runs f for the queue of a name, and names it in any error.
func onQueue[T any](ctx context.Context, b *Broker, name string, f func(*natslink.Conn, queue) (T, error)) (T, error) {
	q, err := queueNamed(name)
	if err != nil {
		var none T
		return none, err
	}
	result, err := natslink.Call(ctx, b.link, func(c *natslink.Conn) (T, error) { return f(c, q) })
	return result, q.fail(err)
}

// CreateQueue implements [broker.Topology]. Every queue can be ordered and take delayed messages, and
// there is one type.
func (b *Broker) CreateQueue(ctx context.Context, want broker.Queue) error {
	q, err := queueNamed(want.Name)
	if err != nil {
		return err
	}
	return q.fail(b.declare(ctx, func(c *natslink.Conn) error {
		if b.noDeclare {
			_, err := streamInfo(ctx, c, q.stream, "")
			return err
		}
		return c.CreateStream(ctx, q.config(b.folder != nil))
	}))
}

// DeleteQueue implements [broker.Topology].
func (b *Broker) DeleteQueue(ctx context.Context, name string) error {
	// The bindings go first, so a delete that could not finish would leave a queue that gets nothing.
	if b.noDeclare {
		return fmt.Errorf("deleting queue %q is %w while broker.declare is false", name, broker.ErrUnsupported)
	}
	_, err := onQueue(ctx, b, name, func(c *natslink.Conn, q queue) (any, error) {
		_, err := purge(ctx, c, topologyStream, purgeRequest{Filter: bindingSubject("*", name, "*")})
		if err != nil && natslink.Code(err) != natslink.CodeStreamNotFound {
			return nil, err
		}
		return nil, c.API(b.ctx, "STREAM.DELETE."+q.stream, nil, nil)
	})
	return err
}

// Purge implements [broker.Topology].
func (b *Broker) Purge(ctx context.Context, name string) (int, error) {
	const oneByOne = -1
	n, err := onQueue(ctx, b, name, func(c *natslink.Conn, q queue) (int, error) {
		s, err := q.survey(ctx, c, q.body("*"))
		if err != nil || s.from != 0 || len(s.State.Subjects) > 0 || !b.mayPurge() {
			return oneByOne, err // some are held, or have bodies that must go with them
		}
		return purge(ctx, c, q.stream, purgeRequest{Filter: q.due(), Below: s.State.LastSeq + 1})
	})
	if err != nil || n != oneByOne {
		return max(n, 0), err
	}
	n = 0
	err = b.Browse(ctx, name, broker.BrowseOptions{}, func(*broker.Delivery) (broker.Removal, error) {
		n++
		return broker.Remove(), nil
	})
	return n, err
}

// Queue implements [broker.Inspector].
func (b *Broker) Queue(ctx context.Context, name string) (broker.QueueInfo, error) {
	return onQueue(ctx, b, name, func(c *natslink.Conn, q queue) (broker.QueueInfo, error) {
		result := broker.QueueInfo{Name: name, Type: "jetstream", State: "running", Priorities: 1}
		info, err := streamInfo(ctx, c, q.stream, q.due())
		if err != nil {
			return result, err
		}
		// The total comes from one look at the stream, so no message slips between the two counts.
		for _, n := range info.State.Subjects {
			result.Ready += int(n)
		}
		consumer, err := q.consumer(ctx, c)
		if consumer == nil {
			return result, err
		}
		if result.Consumers, err = census(ctx, c, consumer.Name); result.Consumers > 0 {
			result.Unacknowledged = min(result.Ready, consumer.NumAckPending)
			result.Ready -= result.Unacknowledged
		}
		return result, err
	})
}

// Queues implements [broker.Inspector].
func (b *Broker) Queues(ctx context.Context) ([]broker.QueueInfo, error) {
	names, err := natslink.Call(ctx, b.link, func(c *natslink.Conn) ([]string, error) { return queueNames(ctx, c) })
	if err != nil {
		return nil, err
	}
	all := make([]broker.QueueInfo, len(names))
	var group errgroup.Group
	group.SetLimit(32)
	for i, name := range names {
		group.Go(func() error {
			info, err := b.Queue(ctx, name)
			if errors.Is(err, broker.ErrNotFound) {
				return nil
			}
			all[i] = info
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(all, func(info broker.QueueInfo) bool { return info.Name == "" }), nil
}

func queueNames(ctx context.Context, c *natslink.Conn) (names []string, err error) {
	for offset := 0; ; {
		var page struct {
			Total   int
			Streams []jetstream.StreamInfo
		}
		if err := c.API(ctx, "STREAM.LIST", map[string]any{"subject": queuePrefix + ">", "offset": offset}, &page); err != nil {
			return nil, err
		}
		for _, stream := range page.Streams {
			subject := strings.Join(stream.Config.Subjects, " ")
			q, err := queueNamed(unescape(strings.TrimSuffix(strings.TrimPrefix(subject, queuePrefix), ".>")))
			if err == nil && q.stream == stream.Config.Name && !strings.HasPrefix(q.name, broker.InternalPrefix) {
				names = append(names, q.name)
			}
		}
		if offset += len(page.Streams); offset >= page.Total || len(page.Streams) == 0 {
			slices.Sort(names)
			return slices.Compact(names), nil
		}
	}
}

// accountConnections asks each server for the clients of this account, which needs no system user.
func accountConnections(ctx context.Context, c *natslink.Conn) (all []broker.ConnectionInfo, err error) {
	answers, err := gather(ctx, c, &nats.Msg{Subject: "$SYS.REQ.ACCOUNT.PING.CONNZ"}, 100*time.Millisecond)
	if err == nil && len(answers) == 0 {
		err = fmt.Errorf("listing connections: %w: the user may not ask $SYS.REQ.ACCOUNT.PING.CONNZ", broker.ErrUnsupported)
	}
	for _, m := range answers {
		var answer struct {
			Data struct {
				Connections []struct {
					Name, IP string
					Port     int
					Start    time.Time
				}
			}
		}
		if err := natslink.Decode(m, &answer); err != nil {
			return nil, fmt.Errorf("listing connections: %w: %w", broker.ErrUnsupported, err)
		}
		for _, client := range answer.Data.Connections {
			all = append(all, broker.ConnectionInfo{
				Name: client.Name, Address: net.JoinHostPort(client.IP, strconv.Itoa(client.Port)), State: "running", Since: client.Start,
			})
		}
	}
	return all, err
}
