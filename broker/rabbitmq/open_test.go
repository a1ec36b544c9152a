package rabbitmq

import (
	"crypto/tls"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/testkit/daemon"
	"github.com/wasmworker/wasmworker/internal/testkit/rabbit"
)

// listen takes connections on loopback and never answers.
func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

func closedPort(t *testing.T) string {
	port, err := daemon.FreePort()
	require.NoError(t, err)
	return "127.0.0.1:" + port
}

func TestOpenNamesTheCause(t *testing.T) {
	onEachVersion(t, func(s *site) {
		login := rabbit.User + ":" + rabbit.Password + "@"
		trusting := &tls.Config{RootCAs: s.node.TLSConfig().RootCAs}
		for want, options := range map[string]Options{
			"cannot reach RabbitMQ":        {URLs: []string{"amqp://" + login + closedPort(s.T)}},
			"did not answer within":        {URLs: []string{"amqp://" + login + listen(s.T).Addr().String()}},
			`refused the login of "other"`: {URLs: []string{"amqp://other:" + rabbit.Password + "@" + s.node.Addr()}},
			`virtual host "absent"`:        {URLs: []string{s.node.VHostURL("absent")}},
			"check broker.tls.ca":          {URLs: []string{"amqps://" + login + s.node.TLSAddr()}},
			"does not speak TLS":           {URLs: []string{"amqps://" + login + s.node.Addr()}, TLS: trusting},
			"whether it needs amqps://":    {URLs: []string{"amqp://" + login + s.node.TLSAddr()}},
			"amqp:// is not encrypted":     {URLs: []string{s.url}, TLS: trusting},
			"different virtual hosts":      {URLs: []string{s.url, s.node.URL()}},
			"broker.management_url":        {URLs: []string{s.url}, ManagementURL: login + "127.0.0.1"},
		} {
			s.Run(want, func(t *testing.T) {
				t.Parallel()
				_, err := Open(t.Context(), options)
				require.ErrorContains(t, err, want)
				assert.NotContains(t, err.Error(), rabbit.Password)
				assert.NotContains(t, err.Error(), "\n")
			})
		}
	})
}

func TestOpenWays(t *testing.T) {
	onEachVersion(t, func(s *site) {
		secure := s.node.TLSAddr() + "/" + s.vhost
		s.create(broker.Queue{Name: "q"})
		for way, options := range map[string]Options{
			"second node": {URLs: []string{strings.Replace(s.url, s.node.Addr(), closedPort(s.T), 1), s.url}},
			"certificate": {URLs: []string{"amqps://" + secure}, TLS: s.node.TLSConfig()},
			"password": {
				URLs: []string{"amqps://" + rabbit.User + ":" + rabbit.Password + "@" + secure},
				TLS:  &tls.Config{RootCAs: s.node.TLSConfig().RootCAs},
			},
		} {
			b := s.open(options)
			require.NoError(s, b.Health(s.ctx), way)
			require.NoError(s, <-b.Publish(s.ctx, to("q", way)...), way)
			sub := s.subscribe(b, "q", shared(1))
			got := s.take(sub, 1)
			assert.Equal(s, []string{way}, bodies(got))
			s.finish(sub, got...)
		}
	})
}

// However a password breaks an address, it shows up neither in the error nor in what later errors name.
func FuzzPasswordStaysSecret(f *testing.F) {
	for _, start := range []string{"", "a/", "12/", "a#", "12?", "a@", "a@b/", "%", "a b", "\x00", "]"} {
		f.Add(start)
	}
	f.Fuzz(func(t *testing.T, start string) {
		const secret = "hunter2"
		if strings.Contains(start, secret) {
			return
		}
		nodes, err := parseEndpoints([]string{"amqp://user:" + start + secret + "@localhost/vhost"}, nil)
		if err != nil {
			require.NotContains(t, err.Error(), secret)
			return
		}
		require.NotContains(t, nodes[0].addr+nodes[0].vhost+nodes[0].user, secret)
	})
}
