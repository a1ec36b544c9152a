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
)

func TestBadPublicationsFailAlone(t *testing.T) {
	onEachVersion(t, func(s *site) {
		s.create(broker.Queue{Name: "q"})
		s.declare("full", quorum, amqp.Table{"x-max-length": 0, "x-overflow": "reject-publish"}, "fills it")
		s.declare("full classic", classic, amqp.Table{"x-max-length": 0, "x-overflow": "reject-publish"})
		s.eventually(func(c *assert.CollectT) { assert.ErrorIs(c, s.try(to("full", "")...), broker.ErrRefused) })
		long, q := strings.Repeat("n", 256), broker.Address{Queue: "q"}
		header := func(name string, value any) broker.Message {
			return broker.Message{Headers: map[string]any{name: value}}
		}
		cases := []struct {
			want error
			broker.Publication
		}{
			{broker.ErrTooLarge, broker.Publication{To: q, Message: broker.Message{Body: make([]byte, bodyLimitOfTests+1)}}},
			{broker.ErrTooLarge, broker.Publication{To: q, Message: header("h", make([]byte, 128<<10))}},
			{broker.ErrTooLarge, broker.Publication{To: q, Message: header("h", nested(maxDepth+1))}},
			{broker.ErrInvalid, broker.Publication{To: q, Message: header(long, "")}},
			{broker.ErrInvalid, broker.Publication{To: q, Message: header("h", map[string]any{long: ""})}},
			{broker.ErrInvalid, broker.Publication{To: q, Message: header("h", struct{}{})}},
			{broker.ErrInvalid, broker.Publication{To: q, Message: broker.Message{ID: long}}},
			{broker.ErrInvalid, broker.Publication{To: q, Message: broker.Message{ReplyTo: "amq.rabbitmq.reply-to"}}},
			{broker.ErrInvalid, broker.Publication{To: broker.Address{Queue: long}}},
			{broker.ErrInvalid, broker.Publication{To: broker.Address{Exchange: "amq.topic", Key: long}}},
			{broker.ErrInvalid, broker.Publication{To: q, Message: header("h", math.Inf(1))}},
			{broker.ErrInvalid, broker.Publication{To: q, Message: header("h", []any{float32(math.NaN())})}},
			{broker.ErrInvalid, broker.Publication{}},
			{broker.ErrNotFound, broker.Publication{To: broker.Address{Exchange: "absent"}}},
			{broker.ErrNotFound, after(0, "absent", "")},
			{broker.ErrNotFound, after(time.Second, "absent", "")},
			{broker.ErrNoRoute, broker.Publication{To: broker.Address{Exchange: "amq.topic"}}},
			{broker.ErrRefused, after(0, "full", "")},
			{broker.ErrRefused, after(0, "full classic", "")},
		}
		var good, bad []<-chan error
		for i, c := range cases {
			good = append(good, s.b.Publish(s.ctx, to("q", strconv.Itoa(i))...))
			bad = append(bad, s.b.Publish(s.ctx, c.Publication))
		}
		for i, c := range cases {
			assert.NoError(s, <-good[i], "case %d", i)
			assert.ErrorIs(s, <-bad[i], c.want, "case %d", i)
		}
		assert.Equal(s, numbers(0, len(cases)), bodies(s.drain("q", len(cases))))
	})
}

// While a binding comes and goes, what is confirmed is exactly what is stored.
func TestReturnsFindTheirPublications(t *testing.T) {
	s := onLatest(t)
	s.create(broker.Queue{Name: "q"})
	admin := s.raw()
	var confirms []<-chan error
	for i, body := range numbers(0, 3000) {
		switch i % 600 {
		case 100:
			require.NoError(s, admin.QueueBind("q", "k", "amq.direct", false, nil))
		case 400:
			require.NoError(s, admin.QueueUnbind("q", "k", "amq.direct", nil))
		case 50, 150:
			require.NotErrorIs(s, s.try(to("absent", "")...), nil) // lets the broker catch up
		}
		p := broker.Publication{To: broker.Address{Exchange: "amq.direct", Key: "k"}, Message: broker.Message{Body: []byte(body)}}
		confirms = append(confirms, s.b.Publish(s.ctx, p))
	}
	var stored []string
	for i, c := range confirms {
		if err := <-c; err == nil {
			stored = append(stored, strconv.Itoa(i))
		} else {
			require.ErrorIs(s, err, broker.ErrNoRoute)
		}
	}
	require.NotEmpty(s, stored)
	require.Less(s, len(stored), len(confirms))
	assert.Equal(s, stored, bodies(s.drain("q", len(stored))))
}

func TestDeletedExchangeBlamesNoOther(t *testing.T) {
	s := onLatest(t)
	s.create(broker.Queue{Name: "q"})
	require.NoError(s, s.b.CreateExchange(s.ctx, "x", broker.Fanout))
	require.NoError(s, s.b.Bind(s.ctx, "q", "x", ""))
	viaX := broker.Publication{To: broker.Address{Exchange: "x"}}
	s.publish(viaX)
	require.NoError(s, s.raw().ExchangeDelete("x", false, false))

	culprit, neighbour := s.b.Publish(s.ctx, viaX), s.b.Publish(s.ctx, to("q", "")...)
	assert.ErrorIs(s, <-culprit, broker.ErrNotFound)
	assert.NotErrorIs(s, <-neighbour, broker.ErrNotFound)
	s.publish(to("q", "")...)
}

func TestMoreThanAWindow(t *testing.T) {
	s := onLatest(t)
	const n = 2*windowMessages + 100
	s.create(broker.Queue{Name: "q"}, numbers(0, n)...)
	s.holds("q", n)
	assert.ErrorIs(s, s.try(to("absent", numbers(0, n)...)...), broker.ErrNotFound)
	assert.Equal(s, numbers(0, n), bodies(s.drain("q", n)))
}
