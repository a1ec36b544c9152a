package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/internal/testkit"
	"github.com/wasmworker/wasmworker/internal/testkit/rabbit"
)

func (s *site) channel() *amqp.Channel {
	connection, err := amqp.Dial(s.broker)
	require.NoError(s, err)
	s.Cleanup(func() { _ = connection.Close() })
	channel, err := connection.Channel()
	require.NoError(s, err)
	require.NoError(s, channel.Confirm(false))
	return channel
}

func (s *site) produce(p amqp.Publishing) {
	confirm, err := s.channel().PublishWithDeferredConfirm("", "jobs", true, false, p)
	require.NoError(s, err)
	require.True(s, confirm.Wait())
}

func (s *site) take(queue string) (d amqp.Delivery) {
	channel := s.channel()
	testkit.Eventually(s, "a message in "+queue, func() (found bool) {
		d, found, _ = channel.Get(queue, true)
		return found
	})
	return d
}

func (s *site) vhost() string {
	u, err := url.Parse(s.broker)
	require.NoError(s, err)
	return strings.TrimPrefix(u.Path, "/")
}

func TestAnotherProducersMessageOnAnExistingQueue(t *testing.T) {
	s := newRabbitSite(t)
	_, err := s.channel().QueueDeclare("jobs", true, false, false, false, amqp.Table{"x-max-priority": int32(5)})
	require.NoError(t, err)
	headers := amqp.Table{
		"bool": true, "byte": byte(200), "short": int16(-2), "int": int32(3), "long": int64(1) << 40, "float": float32(1.5), "double": 2.5,
		"decimal": amqp.Decimal{Scale: 2, Value: 150}, "bytes": []byte{0xff, 0}, "time": time.Unix(1_800_000_000, 0), "void": nil,
		"array": []any{"a", int32(1)}, "table": amqp.Table{"inner": []byte("x")},
	}
	s.produce(amqp.Publishing{Headers: headers, Priority: 4, CorrelationId: "c", ReplyTo: "r", Type: "t", UserId: rabbit.User, Body: []byte(`{"Do":"retry"}`)})
	s.configure("", "retry: {max: 2, delay: 10ms}")
	s.must("", "run --until-empty")

	assert.Subset(t, s.query("dlq list jobs")[0]["headers"], map[string]any{"long": float64(1 << 40), "table": map[string]any{"inner": "x"}})
	letter := s.take("jobs.dlq")
	assert.Subset(t, letter.Headers, headers)
	assert.Equal(t, []any{uint8(4), "c", "r", "t"}, []any{letter.Priority, letter.CorrelationId, letter.ReplyTo, letter.Type})
}

func TestABodyAtTheBrokersLimitIsRetriedAndDeadLettered(t *testing.T) {
	s := newRabbitSite(t)
	s.configure("", "retry: {max: 1, delay: 10ms}")
	body := `{"Do":"retry"}`
	body += strings.Repeat(" ", 16<<20-len(body))
	s.must(body, "send jobs")
	s.must("", "run --until-empty")
	letter := s.take("jobs.dlq")
	assert.True(t, body == string(letter.Body))
	assert.Subset(t, letter.Headers, amqp.Table{"wasmworker-reason": "AttemptLimitReached", "wasmworker-attempts": "2"})
}

func TestLookingAtDeadLettersInSomeoneElsesQueueLosesNone(t *testing.T) {
	s := newRabbitSite(t)
	_, err := s.channel().QueueDeclare("jobs.dlq", true, false, false, false, amqp.Table{"x-queue-type": "quorum"})
	require.NoError(t, err)
	s.configure("")
	s.must("a\nb\n", "send jobs --lines")
	s.must("", "run --until-empty")
	for range 25 { // more than its default limit on returns
		require.Len(t, s.query("dlq list jobs"), 2)
	}
}

func TestAUserWhoMayNotDeclare(t *testing.T) {
	s := newRabbitSite(t)
	s.configure("broker: {declare: false}", "retry: {delay: 10ms}", "order_by: header:session-id", "bindings: [{exchange: events, key: '#'}]")
	user := "app-" + s.vhost()
	require.NoError(t, node.API(t.Context(), http.MethodPut, "users/"+user, map[string]string{"password": "p", "tags": ""}, nil))
	require.NoError(t, node.API(t.Context(), http.MethodPut, "permissions/"+s.vhost()+"/"+user, map[string]string{"configure": "", "write": ".*", "read": ".*"}, nil))
	s.Env = []string{fmt.Sprintf("WASMWORKER_BROKER__URL=amqp://%s:p@%s/%s", user, node.Addr(), s.vhost())}

	refused := s.try("", "run --until-empty")
	assert.Equal(t, 1, refused.Status)
	assert.Contains(t, refused.Stderr, "wasmworker topology")

	require.NoError(t, node.API(t.Context(), http.MethodPost, "definitions", s.query("topology")[0], nil))
	s.must(`{"Do":"retry","Until":2}`, "send any --exchange events")
	s.must(`{"Do":"retry","Until":2}`, "send jobs --key k")
	s.must(`{"Do":"reject"}`, "send jobs")
	s.must("", "run --until-empty")
	assert.Equal(t, []any{2.0, 2.0}, column(s.outputs(), "Attempt"))
	assert.Len(t, s.query("dlq list jobs"), 1)
}

func TestAClusterListWithAClientCertificate(t *testing.T) {
	s := newRabbitSite(t)
	ca, cert, key := node.TLSFiles()
	s.Env = nil
	s.configure(fmt.Sprintf("broker: {url: ['amqps://127.0.0.1:1/%[1]s', 'amqps://%[2]s/%[1]s'], tls: {ca: %[3]s, cert: %s, key: %s}}", s.vhost(), node.TLSAddr(), ca, cert, key))
	s.must("{}", "send jobs")
	s.must("", "run --until-empty")
	assert.Len(t, s.outputs(), 1)
	assert.Equal(t, []any{"done", "jobs", "jobs.dlq"}, column(s.query("queue list"), "name"))
}

func TestReadinessFollowsTheBroker(t *testing.T) {
	s := newSite(t)
	own := rabbit.New(t, rabbit.Options{})
	s.Env = []string{"WASMWORKER_BROKER__URL=" + own.URL()}
	s.configure("")
	h := s.start()
	h.awaitReadiness(http.StatusOK)
	s.must("{}", "send jobs")
	h.awaitMetric("messages_processed_total", 1) // by when the broker has saved the new queues

	require.NoError(t, own.Alarm(t.Context(), true))
	h.awaitReadiness(http.StatusServiceUnavailable)
	require.NoError(t, own.Alarm(t.Context(), false))
	h.awaitReadiness(http.StatusOK)

	own.Kill()
	assert.NotContains(t, h.awaitReadiness(http.StatusServiceUnavailable), rabbit.Password)
	require.NoError(t, own.Restart(t.Context()))
	h.awaitReadiness(http.StatusOK)
	s.must("{}", "send jobs")
	h.awaitMetric("messages_processed_total", 2)
	assert.NotContains(t, h.drain().Stderr, rabbit.Password)
}
