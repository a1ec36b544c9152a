package brokertest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/broker/brokertest"
)

// A driver's test hands the suite a way to connect to one running broker.
func ExampleRun() {
	var connect func() (broker.Broker, error)
	_ = func(t *testing.T) {
		brokertest.Run(t, brokertest.Driver{Open: func(t *testing.T) broker.Broker {
			b, err := connect()
			require.NoError(t, err)
			return b
		}})
	}
}
