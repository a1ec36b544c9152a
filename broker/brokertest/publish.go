package brokertest

import (
	"bytes"
	"crypto/rand"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
)

func fullMessage() broker.Message {
	return broker.Message{
		ID: "id", CorrelationID: "correlation", ContentType: "text/plain", ContentEncoding: "identity",
		Type: "type", ReplyTo: "reply", AppID: "app", Priority: 3, Timestamp: time.Unix(1_800_000_000, 0),
		Exchange: "first", RoutingKey: "first.key",
		Headers: map[string]any{"name": "value", "Name": "other", "empty": ""},
		Body:    []byte("\x00body\xff\r\n"),
	}
}

func (s *scene) same(want broker.Message, got *broker.Delivery) {
	s.Helper()
	m := got.Message
	assert.True(s, want.Timestamp.Equal(m.Timestamp), "timestamp %v", m.Timestamp)
	m.Timestamp = want.Timestamp
	assert.Equal(s, want, m)
}

// travels checks that m arrives unchanged: at once and delayed, browsed and delivered.
func (s *scene) travels(m broker.Message) {
	s.Helper()
	q := s.create(broker.Queue{Retries: true})
	address := broker.Address{Queue: q}
	s.publish(broker.Publication{To: address, Message: m}, broker.Publication{To: address, Delay: 20 * time.Millisecond, Message: m})
	s.holds(q, 2, 0)
	browsed := s.peek(q, broker.BrowseOptions{Owned: true})
	require.Len(s, browsed, 2)
	for _, d := range append(browsed, s.drain(q, 2)...) {
		s.same(m, d)
	}
}

func everyFieldTravels(s *scene) {
	s.travels(fullMessage())

	q := s.queue("")
	d := s.drain(q, 1)[0]
	assert.Empty(s, d.Body)
	assert.Empty(s, d.Headers)
	assert.Empty(s, d.Exchange)
	assert.Equal(s, q, d.RoutingKey, "as on AMQP's default exchange")
	assert.False(s, d.Redelivered)
}

func valuesStayText(s *scene) {
	const text = " a\r\nNats-Rollup: all\r\n\r\n%41 *.> \x00\xff\t"
	m := fullMessage()
	m.ID, m.CorrelationID, m.Type, m.RoutingKey = text, text, text, text
	m.Headers = map[string]any{
		"value": text, "a b:c\r\nd": "name", "ünï": "cödé", "%41": "%41",
		"Nats-Msg-Id": "same", "Nats-Rollup": "all", "Nats-Expected-Stream": "other", "Nats-TTL": "1s",
		"Nats-Schedule": "@every 1s", "Status": "404", "about": "Nats-Schedule: Nats-Msg-Id: x",
	}
	s.travels(m)
}

func sameIDTwice(s *scene) {
	q := s.queue()
	p := to(q, "0")[0]
	p.ID = "same"
	s.publish(p, p)
	s.publish(p)
	for _, d := range s.drain(q, 3) {
		assert.Equal(s, "same", d.ID)
	}
}

func copyKeepsItsOrigin(s *scene) {
	x, first, second := s.exchange(broker.Direct), s.queue(), s.queue()
	s.bind(first, x, "k")
	s.publish(via(x, "k"))
	s.publish(broker.Publication{To: broker.Address{Queue: second}, Message: s.drain(first, 1)[0].Message})
	d := s.drain(second, 1)[0]
	assert.Equal(s, x, d.Exchange)
	assert.Equal(s, "k", d.RoutingKey)
	assert.Empty(s, d.Headers)
	s.holds(first, 0, 0)
}

func callsKeepTheirOrder(s *scene) {
	q, want := s.queue(), numbers(0, 2500)
	var confirms []<-chan error
	for _, p := range to(q, want[:1000]...) {
		confirms = append(confirms, s.b.Publish(s.ctx, p))
	}
	confirms = append(confirms, s.b.Publish(s.ctx), s.b.Publish(s.ctx, to(q, want[1000:]...)...))
	for _, c := range confirms {
		require.NoError(s, receive(s, c, "a confirm"))
	}
	assert.Equal(s, want, bodies(s.drain(q, len(want))))
}

func concurrentPublishers(s *scene) {
	const publishers, each = 20, 20
	q := s.queue()
	var wg sync.WaitGroup
	for i := range publishers {
		wg.Go(func() {
			for _, p := range to(q, numbers(i*each, (i+1)*each)...) {
				assert.NoError(s, <-s.b.Publish(s.ctx, p))
			}
		})
	}
	wg.Wait()
	assert.ElementsMatch(s, numbers(0, publishers*each), bodies(s.drain(q, publishers*each)))
}

func oneCallToManyQueues(s *scene) {
	a, b := s.queue(), s.queue()
	s.publish(to(a, "0")[0], to(b, "1")[0], to(a, "2")[0])
	assert.Equal(s, []string{"0", "2"}, bodies(s.drain(a, 2)))
	assert.Equal(s, []string{"1"}, bodies(s.drain(b, 1)))
	assert.ErrorIs(s, s.try(to(a, "3")[0], to(unique(), "4")[0], to(b, "5")[0]), broker.ErrNotFound)
}

func failureSparesOtherCalls(s *scene) {
	q := s.queue()
	before := s.b.Publish(s.ctx, to(q, "0")...)
	lost := s.b.Publish(s.ctx, to(unique(), "1")...)
	after := s.b.Publish(s.ctx, to(q, "2")...)
	assert.NoError(s, receive(s, before, "a confirm"))
	assert.ErrorIs(s, receive(s, lost, "a failure"), broker.ErrNotFound)
	assert.NoError(s, receive(s, after, "a confirm"))
	assert.Equal(s, []string{"0", "2"}, bodies(s.drain(q, 2)))
}

func largeBody(s *scene) {
	q := s.create(broker.Queue{Retries: true})
	p := to(q, "")[0]
	p.Body = make([]byte, s.driver.LargeBody)
	_, _ = rand.Read(p.Body)
	s.publish(p)

	// A retry and a dead letter have more headers than the message had.
	p.Message, p.Delay = s.drain(q, 1)[0].Message, 20*time.Millisecond
	p.Headers = map[string]any{"description": strings.Repeat("d", 4096)}
	s.publish(p)
	s.holds(q, 1, 0)
	for _, d := range append(s.peek(q, broker.BrowseOptions{Owned: true}), s.drain(q, 1)...) {
		assert.Len(s, d.Body, s.driver.LargeBody)
		assert.True(s, bytes.Equal(p.Body, d.Body))
		assert.Equal(s, p.Headers, d.Headers)
	}
}

func tooLargeBody(s *scene) {
	q := s.queue()
	p := to(q, "")[0]
	p.Body = make([]byte, s.driver.TooLargeBody)
	assert.ErrorIs(s, s.try(p), broker.ErrTooLarge)
	s.publish(to(q, "0")...)
	assert.Equal(s, []string{"0"}, bodies(s.drain(q, 1)))
}
