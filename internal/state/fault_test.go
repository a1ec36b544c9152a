package state_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/internal/state"
	"github.com/wasmworker/wasmworker/internal/testkit/daemon"
	"github.com/wasmworker/wasmworker/internal/testkit/natsd"
	"github.com/wasmworker/wasmworker/internal/testkit/valkey"
)

func TestAServerIsKilledAndComesBack(t *testing.T) {
	t.Parallel()
	for scheme, server := range map[string]*daemon.Daemon{
		"nats://": natsd.New(t).Daemon, "redis://": valkey.New(t, "--appendonly", "yes").Daemon,
	} {
		s, ctx := open(t, scheme+server.Address, state.Options{}), t.Context()
		for _, key := range []string{"kept", "deleted"} {
			require.NoError(t, s.Set(ctx, key, []byte("1"), 0))
		}
		require.NoError(t, s.Set(ctx, "deleted", nil, 0))
		server.Kill()
		swapped, _, err := s.Swap(ctx, "claim", nil, []byte("1"), 0)
		assert.Error(t, err, scheme)
		assert.False(t, swapped)

		require.NoError(t, server.Start(ctx))
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			swapped, _, err := s.Swap(ctx, "kept", []byte("1"), []byte("2"), 0)
			assert.NoError(c, err)
			assert.True(c, swapped)
		}, time.Minute, 10*time.Millisecond)
		holds(t, s, "deleted", nil)
	}
}

func TestAKilledProcessLosesNoWriteAndKeepsNoLock(t *testing.T) {
	t.Parallel()
	const variable = "WASMWORKER_TEST_CHILD_DIR"
	if dir := os.Getenv(variable); dir != "" {
		s := open(t, "embedded", state.Options{DataDir: dir})
		for i := range 10_000 {
			require.NoError(t, s.Set(t.Context(), strconv.Itoa(i), []byte("v"), 0))
			fmt.Println(i)
		}
		return
	}
	dir := t.TempDir()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable+"="+dir)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	s, written := open(t, "embedded", state.Options{DataDir: dir}), 0
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if written++; written == 30 {
			require.NoError(t, cmd.Process.Kill())
		}
		holds(t, s, lines.Text(), []byte("v"))
	}
	require.Error(t, cmd.Wait())
	require.GreaterOrEqual(t, written, 30)
	require.NoError(t, s.Set(t.Context(), "after", []byte("v"), 0))
}

func TestExpiredKeysLeaveANATSServer(t *testing.T) {
	t.Parallel()
	url := natsd.New(t).URL()
	s := open(t, url, state.Options{})
	for i := range 100 {
		require.NoError(t, s.Set(t.Context(), strconv.Itoa(i), []byte("v"), 0))
		require.NoError(t, s.Set(t.Context(), strconv.Itoa(i), [][]byte{nil, {}}[i%2], time.Millisecond))
	}
	require.NoError(t, s.Set(t.Context(), "kept", []byte("v"), 0))

	conn, err := nats.Connect(url)
	require.NoError(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		stream, err := js.Stream(t.Context(), "wasmworker_state")
		require.NoError(c, err)
		assert.EqualValues(c, 1, stream.CachedInfo().State.Msgs)
	}, time.Minute, 50*time.Millisecond)
}

func TestOpenNamesCauseAndFixButNoSecret(t *testing.T) {
	t.Parallel()
	guarded := valkey.New(t, "--requirepass", "right")
	port, err := daemon.FreePort()
	require.NoError(t, err)
	nowhere := "127.0.0.1:" + port
	for url, want := range map[string]string{
		"s3cret":                                          "write embedded",
		"amqp://u:s3cret@" + nowhere:                      "write embedded",
		"nats://u:s3cret@" + nowhere:                      "is running",
		"redis://u:s3cret@" + nowhere:                     "is running",
		"redis://:s3cret@" + guarded.Address:              "password in the URL",
		"redis://u:s3cret%@" + nowhere:                    "percent-encode",
		"redis://127.0.0.1:" + port + "/s3cret@localhost": "percent-encode",
		"redis://127.0.0.1:" + port + "#s3cret@localhost": "percent-encode",
	} {
		_, err := state.Open(t.Context(), url, state.Options{})
		require.ErrorContains(t, err, want, url)
		assert.NotContains(t, err.Error(), "s3cret")
		assert.NotContains(t, err.Error(), "\n")
	}
	holds(t, open(t, "redis://:right@"+guarded.Address+"/3", state.Options{}), "k", nil)
}

func TestValkeyWithTLS(t *testing.T) {
	t.Parallel()
	file, roots := daemon.Certificate(t)
	port, err := daemon.FreePort()
	require.NoError(t, err)
	valkey.New(t, "--tls-port", port, "--tls-cert-file", file, "--tls-key-file", file, "--tls-auth-clients", "no")

	_, err = state.Open(t.Context(), "rediss://127.0.0.1:"+port, state.Options{})
	assert.ErrorContains(t, err, "certificate")
	holds(t, open(t, "rediss://127.0.0.1:"+port, state.Options{TLS: &tls.Config{RootCAs: roots}}), "k", nil)
}
