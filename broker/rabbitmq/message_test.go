package rabbitmq

import (
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/testkit/rabbit"
)

// produce publishes as another program would.
func (s *site) produce(queue string, p amqp.Publishing) {
	s.Helper()
	ch := s.raw()
	require.NoError(s, ch.Confirm(false))
	confirm, err := ch.PublishWithDeferredConfirm("", queue, false, false, p)
	require.NoError(s, err)
	require.True(s, confirm.Wait())
}

// retryAndBury takes the one message of q twice down the ladder, and then to the queue dead.
func (s *site) retryAndBury() {
	s.Helper()
	for range 2 {
		s.publish(broker.Publication{To: broker.Address{Queue: "q"}, Delay: 48 * time.Millisecond, Message: s.next("q").Message})
	}
	m := s.next("q").Message
	m.Headers["wasmworker-description"] = strings.Repeat("d", 2000)
	s.publish(broker.Publication{To: broker.Address{Queue: "dead"}, Message: m})
}

func (s *site) next(queue string) *broker.Delivery {
	s.Helper()
	sub := s.subscribe(s.b, queue, shared(1))
	d := s.take(sub, 1)[0]
	sub.Stop()
	s.finish(sub, d)
	return d
}

func TestEveryHeaderTypeSurvivesCopies(t *testing.T) {
	onEachVersion(t, func(s *site) {
		s.create(broker.Queue{Name: "q", Retries: true})
		s.create(broker.Queue{Name: "dead"})
		s.create(broker.Queue{Name: "bystander"})
		values := []any{
			nil, true, int8(-8), uint8(200), int16(-16), uint16(60000), int32(-32), uint32(4e9), int64(math.MinInt64),
			float32(1.5), math.Pi, amqp.Decimal{Scale: 2, Value: -12345}, "text \xff", []byte{0, 255}, time.Unix(1e9, 0),
		}
		want := amqp.Table{"array": values, "table": amqp.Table{"in": []any{amqp.Table{"deep": values}}}, "": "no name"}
		for i, value := range values {
			want["h"+strconv.Itoa(i)], want["x-h"+strconv.Itoa(i)] = value, value
		}
		sent := amqp.Table{"CC": []any{"bystander"}, deliveryCount: int64(19)}
		for name, value := range want {
			sent[name] = value
		}
		s.produce("q", amqp.Publishing{Headers: sent, UserId: rabbit.User, Expiration: "600000", Priority: 7})
		s.retryAndBury()

		got, found, err := s.raw().Get("dead", true)
		require.NoError(s, err)
		require.True(s, found)
		assert.Equal(s, "q", got.Headers[headerRoutingKey])
		for _, name := range []string{headerExchange, headerRoutingKey, "wasmworker-description"} {
			delete(got.Headers, name)
		}
		assert.Equal(s, want, got.Headers)
		assert.Empty(s, got.UserId+got.Expiration)
		assert.Equal(s, []uint8{7, amqp.Persistent}, []uint8{got.Priority, got.DeliveryMode})
		s.holds("bystander", 1)
	})
}

func TestGoValuesInHeaders(t *testing.T) {
	s := onLatest(t)
	s.create(broker.Queue{Name: "q"})
	p := after(0, "q", "")
	p.Headers = map[string]any{"int": math.MaxInt, "list": []string{"a"}, "map": map[string]any{"n": uint(1)}}
	s.publish(p)
	assert.Equal(s, map[string]any{"int": int64(math.MaxInt), "list": []any{"a"}, "map": map[string]any{"n": int64(1)}}, s.next("q").Headers)
	assert.Equal(s, map[string]any{"n": uint(1)}, p.Headers["map"], "the caller's headers are not changed")
}

func nested(depth int) (value any) {
	for range depth {
		value = amqp.Table{"n": value}
	}
	return value
}

// Each of these closes a bare client's connection, when it is first delivered or when it is retried.
func TestHeadersThatTheClientCannotRead(t *testing.T) {
	many := amqp.Table{}
	for i := range maxElements + 100 {
		many[strconv.Itoa(i)] = nil
	}
	onEachVersion(t, func(s *site) {
		s.create(broker.Queue{Name: "q", Retries: true})
		s.create(broker.Queue{Name: "dead"})
		for _, c := range []struct {
			headers amqp.Table
			leaves  string
		}{
			{amqp.Table{"deep": nested(maxDepth + 1), "kept": "yes"}, headerPacked},
			{amqp.Table{"long": make([]any, maxElements+1), "kept": "yes"}, headerPacked},
			{many, headerPacked},
			{amqp.Table{"huge": strings.Repeat("h", 128<<10-70), "kept": "yes"}, headerDropped},
		} {
			s.produce("q", amqp.Publishing{Headers: c.headers, Body: []byte("body")})
			s.retryAndBury()
			d := s.next("dead")
			assert.Equal(s, "body", string(d.Body))
			assert.Equal(s, c.headers["kept"], d.Headers["kept"])
			assert.NotEmpty(s, d.Headers[c.leaves])
		}

		s.produce("q", amqp.Publishing{Headers: amqp.Table{"deep": nested(maxDepth + 1)}})
		_, _, err := s.raw().Get("q", false)
		assert.Error(s, err, "the client library's limit is the one that the driver assumes")
	})
}

func TestTheLargestHeadersThatAreTakenArrive(t *testing.T) {
	s := onLatest(t)
	s.create(broker.Queue{Name: "q", Retries: true})
	s.create(broker.Queue{Name: "dead"})
	p := after(0, "q", "")
	p.Headers = map[string]any{"deep": nested(maxDepth)}
	size := headerRoom(128 << 10)
	for ; ; size-- {
		p.Headers["large"] = make([]byte, size)
		err := s.try(p)
		if err == nil {
			break
		}
		require.ErrorIs(s, err, broker.ErrTooLarge)
	}
	s.retryAndBury()
	d := s.next("dead")
	assert.Len(s, d.Headers["large"], size)
	assert.Equal(s, plain(nested(maxDepth)), d.Headers["deep"])
}
