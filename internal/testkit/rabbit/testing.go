package rabbit

import (
	"errors"
	"testing"

	"github.com/wasmworker/wasmworker/internal/testkit"
)

// New starts a node that ends with the test.
func New(t testing.TB, options Options) *Node {
	t.Helper()
	return NewCluster(t, 1, options).Nodes[0]
}

// NewCluster starts a cluster that ends with the test.
func NewCluster(t testing.TB, size int, options Options) *Cluster {
	t.Helper()
	cluster, err := StartCluster(t.Context(), size, options)
	Require(t, err)
	t.Cleanup(func() {
		if err := cluster.Close(); err != nil {
			t.Error(err)
		}
	})
	return cluster
}

// Require takes the error of a start. It skips the test if RabbitMQ is not installed, and fails it
// on any other error.
func Require(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrNotInstalled) {
		testkit.Skip(t, err.Error())
	}
	if err != nil {
		t.Fatal(err)
	}
}
