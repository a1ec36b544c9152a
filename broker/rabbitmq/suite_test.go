package rabbitmq

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/broker/brokertest"
)

func TestSuite(t *testing.T) {
	onEachVersion(t, func(s *site) {
		open := func(t *testing.T, options Options) broker.Broker {
			b, err := Open(t.Context(), options)
			require.NoError(t, err)
			return b
		}
		brokertest.Run(s.T, brokertest.Driver{
			Open: func(t *testing.T) broker.Broker { return open(t, Options{URLs: []string{s.url}}) },
			OpenNoDeclare: func(t *testing.T) broker.Broker {
				return open(t, Options{URLs: []string{s.url}, NoDeclare: true})
			},
			OpenFragile: func(t *testing.T) (broker.Broker, func()) {
				address, cut := brokertest.Proxy(t, s.node.Addr())
				return open(t, Options{URLs: []string{strings.Replace(s.url, s.node.Addr(), address, 1)}}), cut
			},
			LargeBody:    bodyLimitOfTests,
			TooLargeBody: bodyLimitOfTests + 1,
		})
	})
}
