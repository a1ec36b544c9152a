package nats_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/broker/brokertest"
	"github.com/wasmworker/wasmworker/broker/nats"
	"github.com/wasmworker/wasmworker/internal/testkit/natsd"
)

func openEmbedded(t testing.TB, dir string) *nats.Broker {
	t.Helper()
	b, err := nats.OpenEmbedded(t.Context(), dir, nil)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, b.Close()) })
	return b
}

func open(t testing.TB, options nats.Options) *nats.Broker {
	t.Helper()
	b, err := nats.Open(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, b.Close()) })
	return b
}

func openURL(t testing.TB, urls ...string) *nats.Broker {
	t.Helper()
	return open(t, nats.Options{URLs: urls})
}

func TestSuiteEmbedded(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	// A subscriber keeps serving, as `run` does.
	owner := openEmbedded(t, dir)
	require.NoError(t, owner.CreateQueue(t.Context(), broker.Queue{Name: "stay"}))
	_, err := owner.Subscribe(t.Context(), "stay", broker.SubscribeOptions{Prefetch: 1})
	require.NoError(t, err)
	brokertest.Run(t, brokertest.Driver{
		Open:      func(t *testing.T) broker.Broker { return openEmbedded(t, dir) },
		LargeBody: 16 << 20, TooLargeBody: 18 << 20,
	})
}

func TestSuiteExternal(t *testing.T) {
	t.Parallel()
	server := natsd.New(t)
	brokertest.Run(t, brokertest.Driver{
		Open: func(t *testing.T) broker.Broker { return openURL(t, server.URL()) },
		OpenNoDeclare: func(t *testing.T) broker.Broker {
			return open(t, nats.Options{URLs: []string{server.URL()}, NoDeclare: true})
		},
		OpenFragile: func(t *testing.T) (broker.Broker, func()) {
			address, cut := brokertest.Proxy(t, server.Address)
			return openURL(t, "nats://"+address), cut
		},
		LargeBody: 1 << 20, TooLargeBody: 1<<20 + 1,
	})
}

func TestSuiteCluster(t *testing.T) {
	t.Parallel()
	servers := natsd.NewCluster(t)
	brokertest.Run(t, brokertest.Driver{
		Open: func(t *testing.T) broker.Broker {
			return openURL(t, servers[0].URL(), servers[1].URL(), servers[2].URL())
		},
		LargeBody: 1 << 20, TooLargeBody: 1<<20 + 1,
	})
}
