package daemon

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPortIsGivenOutOnce(t *testing.T) {
	port, err := FreePort()
	require.NoError(t, err)
	assert.Error(t, reserve("127.0.0.1:"+port))
	listener, err := net.Listen("tcp", "127.0.0.1:"+port)
	require.NoError(t, err)
	require.NoError(t, listener.Close())
}
