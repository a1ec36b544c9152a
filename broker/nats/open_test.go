package nats_test

import (
	"crypto/tls"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/broker/nats"
	"github.com/wasmworker/wasmworker/internal/testkit/daemon"
	"github.com/wasmworker/wasmworker/internal/testkit/natsd"
)

func TestOpenNamesCauseAndFixButNoSecret(t *testing.T) {
	t.Parallel()
	server := natsd.New(t, `accounts {
		A {jetstream: enabled, users: [{user: a, password: "right,s3cret"}]}
		B {users: [{user: b, password: s3cret}]}
	}`)
	port, err := daemon.FreePort()
	require.NoError(t, err)
	nowhere := "127.0.0.1:" + port
	for url, want := range map[string][]string{
		"nats://a:s3cret@" + nowhere:              {nowhere, "refused", "is running"},
		"nats://s3cret@" + nowhere:                {nowhere, "refused"},
		"nats://a:s3cret@" + server.Address:       {"Authorization", "password"},
		"nats://b:s3cret@" + server.Address:       {"JetStream is not available", "--jetstream"},
		"tls://a:right,s3cret@" + server.Address:  {"no TLS"},
		"nats://a:s3cret%@" + server.Address:      {"percent-encode"},
		"nats://s3cret:12/3@" + server.Address:    {"percent-encode"},
		"nats://s3cret:12#3@" + server.Address:    {"percent-encode"},
		"amqp://a:right,s3cret@" + server.Address: {"nats://"},
	} {
		_, err := nats.Open(t.Context(), nats.Options{URLs: []string{url}})
		require.Error(t, err, url)
		for _, text := range want {
			assert.ErrorContains(t, err, text, url)
		}
		assert.NotContains(t, err.Error(), "s3cret")
		assert.NotContains(t, err.Error(), "\n")
	}
	fill(t, openURL(t, "nats://"+nowhere, "nats://a:right,s3cret@"+server.Address), 0, 1)
}

func TestTLS(t *testing.T) {
	t.Parallel()
	file, roots := daemon.Certificate(t)
	urls := []string{"tls://" + natsd.New(t, fmt.Sprintf("tls {cert_file: %q, key_file: %[1]q}", file)).Address}

	_, err := nats.Open(t.Context(), nats.Options{URLs: urls})
	assert.ErrorContains(t, err, "tls.ca")
	fill(t, open(t, nats.Options{URLs: urls, TLS: &tls.Config{RootCAs: roots}}), 0, 1)
}

// These are the rights that docs/nats.md lists.
func TestTheRightsOfAUserWhoMayNotDeclare(t *testing.T) {
	t.Parallel()
	server := natsd.New(t, `authorization {users: [
		{user: admin, password: p}
		{user: worker, password: p, permissions: {
			publish: {allow: ["wasmworker.>", "$JS.>", "_INBOX.>"], deny: ["$JS.API.STREAM.CREATE.>", "$JS.API.STREAM.DELETE.>"]}
			subscribe: ["_INBOX.>", "wasmworker.present.>"]
		}}
	]}`)
	fill(t, openURL(t, "nats://admin:p@"+server.Address), 0, 0)
	b := open(t, nats.Options{URLs: []string{"nats://worker:p@" + server.Address}, NoDeclare: true})
	require.NoError(t, b.Health(t.Context()))
	fill(t, b, 0, 10)
	sub := subscribe(t, b, exclusive)
	take(t, sub, 10)
	counts(t, b, 0, 10)
	require.NoError(t, sub.Close(t.Context()))
	expect(t, subscribe(t, b, shared), 0, 10, 10)
	_, err := b.Connections(t.Context())
	assert.ErrorIs(t, err, broker.ErrUnsupported)
}

func TestNamesAtAndPastTheLimit(t *testing.T) {
	t.Parallel()
	b := openEmbedded(t, t.TempDir())
	for _, name := range []string{"", strings.Repeat("n", 256)} {
		assert.ErrorIs(t, b.CreateQueue(t.Context(), broker.Queue{Name: name}), broker.ErrInvalid)
		assert.ErrorIs(t, b.CreateExchange(t.Context(), name, broker.Topic), broker.ErrInvalid)
	}
	name := strings.Repeat("\xff\r\n", 85)
	require.NoError(t, b.CreateQueue(t.Context(), broker.Queue{Name: name}))
	require.NoError(t, b.CreateExchange(t.Context(), name, broker.Direct))
	require.NoError(t, b.Bind(t.Context(), name, name, name))
	require.NoError(t, <-b.Publish(t.Context(), broker.Publication{To: broker.Address{Exchange: name, Key: name}, Delay: 1}))
	sub, err := b.Subscribe(t.Context(), name, shared)
	require.NoError(t, err)
	assert.Equal(t, name, take(t, sub, 1)[0].RoutingKey)
	all, err := b.Queues(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []broker.QueueInfo{{Name: name, Type: "jetstream", State: "running", Unacknowledged: 1, Consumers: 1, Priorities: 1}}, all)
}
