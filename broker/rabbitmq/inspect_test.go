package rabbitmq

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/testkit/rabbit"
)

func TestTypeAndPriorities(t *testing.T) {
	onEachVersion(t, func(s *site) {
		s.create(broker.Queue{Name: "ours", Ordered: true})
		s.create(broker.Queue{Name: "our classic", Type: classic, MaxPriority: 3})
		s.declare("quorum", quorum, amqp.Table{"x-max-length": 9}, "0")
		s.declare("stream", stream, nil)
		s.declare("priority", classic, amqp.Table{
			"x-max-priority": uint8(9), "x-message-ttl": 999999, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "7",
		}, "0")
		_, err := s.raw().QueueDeclare("plain", true, true, false, false, nil)
		require.NoError(s, err)

		levels := map[rabbit.Version]int{rabbit.V4: 2, rabbit.V3: 1}[s.version]
		reader := s.open(Options{URLs: []string{s.user("", "", ".*")}, NoDeclare: true})
		managed := s.open(Options{NoDeclare: true, ManagementURL: s.node.ManagementURL()})
		for name, want := range map[string]facts{
			"ours": {kind: quorum, priorities: levels}, "quorum": {kind: quorum, priorities: levels}, "stream": {kind: stream, priorities: 1},
			"our classic": {kind: classic, priorities: 4}, "priority": {kind: classic, priorities: 10}, "plain": {kind: classic, priorities: 1},
		} {
			for _, b := range []*Broker{s.b, managed, reader} {
				if b == reader && want.kind == classic {
					want.priorities = broker.Unknown
				}
				info, err := b.Queue(s.ctx, name)
				require.NoError(s, err)
				assert.Equal(s, want, facts{kind: info.Type, priorities: info.Priorities}, name)
			}
		}
		for _, name := range []string{"quorum", "priority"} {
			assert.False(s, s.drain(name, 1)[0].Redelivered, "asking takes no message")
		}
		assert.Nil(s, s.b.arguments(s.ctx, "absent", restingArgs()))
		_, err = s.b.count(s.ctx, "absent")
		assert.ErrorIs(s, err, broker.ErrNotFound, "asking makes no queue")
	})
}

func TestManagement(t *testing.T) {
	onEachVersion(t, func(s *site) {
		const name = "a/b ?#%"
		s.create(broker.Queue{Name: name, Retries: true}, numbers(0, 5)...)
		s.take(s.subscribe(s.b, name, shared(2)), 2)
		_, err := s.b.Queues(s.ctx)
		assert.ErrorIs(s, err, broker.ErrUnsupported)

		b := s.open(Options{ManagementURL: s.node.ManagementURL() + "/api/"})
		s.eventually(func(c *assert.CollectT) {
			info, err := b.Queue(s.ctx, name)
			require.NoError(c, err)
			assert.Equal(c, broker.QueueInfo{
				Name: name, Type: quorum, State: "running", Ready: 3, Unacknowledged: 2, Consumers: 1, Priorities: info.Priorities,
			}, info)
			all, err := b.Queues(s.ctx)
			require.NoError(c, err)
			assert.Equal(c, []broker.QueueInfo{info}, all)
			clients, err := b.Connections(s.ctx)
			require.NoError(c, err)
			require.Len(c, clients, 4)
			for _, client := range clients {
				assert.Contains(c, client.Name, "wasmworker ")
				assert.Contains(c, client.Address, "127.0.0.1:")
				assert.Equal(c, []string{rabbit.User, "running"}, []string{client.User, client.State})
			}
		})

		for want, address := range map[string]string{
			"refused":      strings.Replace(s.node.ManagementURL(), "//", "//nobody:hunter2@", 1),
			"cannot reach": "http://nobody:hunter2@" + closedPort(s.T),
		} {
			broken := s.open(Options{ManagementURL: address})
			_, err = broken.Queues(s.ctx)
			require.ErrorContains(s, err, want)
			assert.NotContains(s, err.Error(), "hunter2")
			info, err := broken.Queue(s.ctx, name)
			require.NoError(s, err)
			assert.Equal(s, []int{3, broker.Unknown}, []int{info.Ready, info.Unacknowledged})
		}
	})
}
