package state

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/internal/testkit"
	"github.com/wasmworker/wasmworker/internal/testkit/natsd"
)

func TestClaimsAloneMakeADeletedStreamAgain(t *testing.T) {
	t.Parallel()
	url := natsd.New(t).URL()
	store, err := Open(t.Context(), url, Options{})
	require.NoError(t, err)
	defer store.Close()
	connection, err := nats.Connect(url)
	require.NoError(t, err)
	defer connection.Close()
	js, err := jetstream.New(connection)
	require.NoError(t, err)
	require.NoError(t, js.DeleteStream(t.Context(), stateStream))

	testkit.Eventually(t, "a claim", func() bool {
		claimed, _, _ := store.Swap(t.Context(), "key", nil, []byte("mine"), time.Minute)
		return claimed
	})
}
