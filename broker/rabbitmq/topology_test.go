package rabbitmq

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/testkit/rabbit"
)

// user makes a user with those rights in the site's virtual host, and returns its address.
func (s *site) user(configure, write, read string) string {
	s.Helper()
	require.NoError(s, s.node.API(s.ctx, http.MethodPut, "users/"+s.vhost, object{"password": rabbit.Password, "tags": ""}, nil))
	require.NoError(s, s.node.API(s.ctx, http.MethodPut, "permissions/"+s.vhost+"/"+s.vhost,
		object{"configure": configure, "write": write, "read": read}, nil))
	return strings.Replace(s.url, rabbit.User, s.vhost, 1)
}

func TestDefinitionsAreAllThatAUserWithoutRightsNeeds(t *testing.T) {
	onEachVersion(t, func(s *site) {
		url := s.user("", ".*", ".*")
		queues := []broker.Queue{{Name: "q", Ordered: true, Retries: true}, {Name: "dead"}, {Name: "dead"}}
		b := s.open(Options{URLs: []string{url}, NoDeclare: true})
		err := b.CreateQueue(s.ctx, queues[0])
		assert.ErrorIs(s, err, broker.ErrNotFound)
		assert.ErrorContains(s, err, "wasmworker topology")
		assert.ErrorContains(s, s.open(Options{URLs: []string{url}}).CreateQueue(s.ctx, queues[0]), "broker.declare: false")

		require.NoError(s, s.b.CreateExchange(s.ctx, "theirs", broker.Fanout))
		file, err := Definitions(url, queues, []Binding{{Queue: "q", Exchange: "amq.topic", Key: "a.#"}, {Queue: "dead", Exchange: "x"}, {Queue: "dead", Exchange: "theirs"}})
		require.NoError(s, err)
		assert.NotContains(s, string(file), rabbit.Password)
		require.NoError(s, s.node.API(s.ctx, http.MethodPost, "definitions", json.RawMessage(file), nil))
		for _, q := range queues {
			require.NoError(s, b.CreateQueue(s.ctx, q))
		}
		require.NoError(s, b.Bind(s.ctx, "q", "amq.topic", "a.#"))
		require.NoError(s, s.raw().ExchangeDeclare("theirs", "fanout", true, false, false, false, nil), "an import changes nothing that exists")
		require.NoError(s, b.Health(s.ctx))

		urgent := after(21*tick, "q", "")
		urgent.Priority = 9
		require.NoError(s, <-b.Publish(s.ctx, after(7*tick, "q", ""), urgent, after(tick, "dead", ""), after(maxDelay, "dead", ""),
			broker.Publication{To: broker.Address{Exchange: "amq.topic", Key: "a.b"}}, broker.Publication{To: broker.Address{Exchange: "x"}}))
		sub := s.subscribe(b, "q", broker.SubscribeOptions{Prefetch: 5, Exclusive: true, Hold: time.Hour})
		s.finish(sub, s.take(sub, 3)...)
		s.awaitNothingPending(b, "q")
		s.holds("dead", 2)
		for _, options := range []broker.BrowseOptions{{}, {Owned: true}, {Owned: true, Shared: true}, {}} {
			assert.Len(s, s.peek(b, "dead", options), 2)
		}

		f, err := s.b.facts(s.ctx, "q")
		require.NoError(s, err)
		assert.True(s, f.ours, "the file makes what the driver would")
	})
}

func TestHostsStartAtOnce(t *testing.T) {
	onEachVersion(t, func(s *site) {
		const hosts = 4
		var starting errgroup.Group
		for range hosts {
			b := s.open(Options{})
			starting.Go(func() error {
				if err := b.CreateQueue(s.ctx, broker.Queue{Name: "q", Retries: true, Ordered: true}); err != nil {
					return err
				}
				return <-b.Publish(s.ctx, after(3*tick, "q", ""))
			})
		}
		require.NoError(s, starting.Wait())
		s.drain("q", hosts)
	})
}

func TestNamesThatTheBrokerCannotQuote(t *testing.T) {
	onEachVersion(t, func(s *site) {
		require.NoError(s, s.b.Health(s.ctx))
		control, publishing := s.b.control.up(), s.b.publishing.up()
		for _, name := range []string{strings.Repeat("é", 120), strings.Repeat("語", 80), "注文"} {
			_, err := s.b.Purge(s.ctx, name)
			assert.ErrorIs(s, err, broker.ErrNotFound, name)
			assert.ErrorIs(s, s.b.Bind(s.ctx, name, "amq.topic", ""), broker.ErrNotFound, name)
			assert.ErrorIs(s, s.try(broker.Publication{To: broker.Address{Exchange: name}}), broker.ErrNotFound, name)
			s.create(broker.Queue{Name: name, Type: classic, Retries: true}, "0")
			assert.Len(s, s.peek(s.b, name, broker.BrowseOptions{}), 1, name)
			s.drain(name, 1)
			assert.False(s, control.IsClosed() || publishing.IsClosed(), name)
		}
	})
}

func TestTheDocumentedRightsAreEnough(t *testing.T) {
	s := onLatest(t)
	const own = `^(q$|wasmworker\.)`
	b := s.open(Options{URLs: []string{s.user(own, own+`|^amq\.default$`, own)}})
	require.NoError(s, b.CreateQueue(s.ctx, broker.Queue{Name: "q", Retries: true}))
	require.NoError(s, b.Health(s.ctx))
	require.NoError(s, <-b.Publish(s.ctx, after(0, "q", ""), after(3*tick, "q", "")))
	s.holds("q", 2)
	assert.Len(s, s.peek(b, "q", broker.BrowseOptions{}), 2)
	s.take(s.subscribe(b, "q", exclusive(2)), 2)

	before := b.Publish(s.ctx, to("q", "")...)
	assert.ErrorContains(s, <-b.Publish(s.ctx, broker.Publication{To: broker.Address{Exchange: "amq.topic"}}), "write access")
	assert.NoError(s, <-before)
}

func TestNamesThatTheBrokerCannotHave(t *testing.T) {
	s := onLatest(t)
	for _, name := range []string{"", "a\nb", "\xff", "amq.mine", strings.Repeat("n", 256)} {
		assert.ErrorIs(s, s.b.CreateQueue(s.ctx, broker.Queue{Name: name}), broker.ErrInvalid, name)
		assert.ErrorIs(s, s.b.CreateExchange(s.ctx, name, broker.Direct), broker.ErrInvalid, name)
	}
	assert.ErrorIs(s, s.b.CreateQueue(s.ctx, broker.Queue{Name: "q", Type: "lazy"}), broker.ErrInvalid)
	longest := strings.Repeat("n", 255)
	s.create(broker.Queue{Name: longest, Retries: true, Ordered: true})
	s.publish(after(tick, longest, ""))
	s.drain(longest, 1)
}
