// Package valkey runs a real Valkey server, as a process of its own on loopback.
package valkey

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/internal/testkit"
	"github.com/wasmworker/wasmworker/internal/testkit/daemon"
)

// Server is a valkey-server. It has the methods Kill, Start, Restart and Close.
type Server struct{ *daemon.Daemon }

// URL is the address for clients.
func (s *Server) URL() string { return "redis://" + s.Address }

// Start starts a server with default settings, but for any arguments, such as "--appendonly", "yes".
func Start(ctx context.Context, args ...string) (*Server, error) {
	program := filepath.Join(testkit.ToolsDir(), "valkey", "bin", "valkey-server")
	if _, err := os.Stat(program); err != nil {
		program = "valkey-server"
	}
	d, err := daemon.New()
	if err != nil {
		return nil, err
	}
	d.Command = append([]string{program, "--bind", "127.0.0.1", "--port", d.Port(), "--dir", d.Dir}, args...)
	d.Ready = "Ready to accept connections"
	if err := d.Start(ctx); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return &Server{d}, nil
}

// New starts a server that ends with the test.
func New(t testing.TB, args ...string) *Server {
	t.Helper()
	testkit.Tool(t, "valkey-server")
	s, err := Start(t.Context(), args...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}
