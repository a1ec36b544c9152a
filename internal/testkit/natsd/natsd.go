// Package natsd runs real NATS servers with JetStream, as processes of their own on loopback.
package natsd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/internal/testkit"
	"github.com/wasmworker/wasmworker/internal/testkit/daemon"
)

// Server is a nats-server. It has the methods Kill, Start, Restart and Close.
type Server struct{ *daemon.Daemon }

// URL is the address for clients.
func (s *Server) URL() string { return "nats://" + s.Address }

// program builds the server of the version that the module requires, unless that is there already.
var program = sync.OnceValues(func() (string, error) {
	bin := filepath.Join(testkit.ToolsDir(), "nats", "bin")
	cmd := exec.Command("go", "install", "-buildvcs=false", "github.com/nats-io/nats-server/v2")
	cmd.Dir, cmd.Env = testkit.Path(), append(os.Environ(), "GOBIN="+bin)
	if err := os.MkdirAll(bin, 0o750); err != nil {
		return "", err
	}
	// Tests of several packages may be building it at once.
	lock := flock.New(filepath.Join(bin, ".lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	if said, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building nats-server: %w\n%s", err, said)
	}
	return filepath.Join(bin, "nats-server"), nil
})

// Start starts a server with default settings, but for any lines of configuration.
func Start(ctx context.Context, config ...string) (*Server, error) {
	path, err := program()
	if err != nil {
		return nil, err
	}
	d, err := daemon.New()
	if err != nil {
		return nil, err
	}
	file := filepath.Join(d.Dir, "nats.conf")
	d.Command = []string{path, "--config", file, "--addr", "127.0.0.1", "--port", d.Port(), "--jetstream", "--store_dir", d.Dir}
	d.Ready = "Server is ready"
	if err = os.WriteFile(file, []byte(strings.Join(config, "\n")+"\n"), 0o600); err == nil {
		err = d.Start(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return &Server{d}, nil
}

// StartCluster starts three servers, and waits until each gets answers from their leader.
func StartCluster(ctx context.Context) (servers []*Server, err error) {
	routes := make([]string, 3)
	for i := range routes {
		port, err := daemon.FreePort()
		if err != nil {
			return nil, err
		}
		routes[i] = "127.0.0.1:" + port
	}
	for i, route := range routes {
		var s *Server
		s, err = Start(ctx, fmt.Sprintf("server_name: n%d\ncluster {name: test, listen: %q, routes: [\"nats://%s\"]}",
			i, route, strings.Join(routes, `", "nats://`)))
		if err != nil {
			break
		}
		servers = append(servers, s)
	}
	for ; err == nil; err = ctx.Err() {
		if !slices.ContainsFunc(servers, func(s *Server) bool { return !s.reachesLeader(ctx) }) {
			return servers, nil
		}
		time.Sleep(10 * time.Millisecond)
	}
	for _, s := range servers {
		err = errors.Join(err, s.Close())
	}
	return nil, err
}

// reachesLeader asks what only the leader answers. Just after an election such a request can get no answer at all.
func (s *Server) reachesLeader(ctx context.Context) bool {
	conn, err := nats.Connect(s.URL())
	if err != nil {
		return false
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	answer, err := conn.RequestWithContext(ctx, "$JS.API.INFO", nil)
	return err == nil && !strings.Contains(string(answer.Data), `"error"`)
}

// New starts a server that ends with the test.
func New(t testing.TB, config ...string) *Server {
	t.Helper()
	s, err := Start(t.Context(), config...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// NewCluster starts a cluster that ends with the test.
func NewCluster(t testing.TB) []*Server {
	t.Helper()
	servers, err := StartCluster(t.Context())
	require.NoError(t, err)
	for _, s := range servers {
		t.Cleanup(func() { require.NoError(t, s.Close()) })
	}
	return servers
}
