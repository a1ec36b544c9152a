//go:build unix

package wasi

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPipesAreNotOpened(t *testing.T) {
	m, dir := mount(t)
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	_, errno := newProcess(t, 1024, m).open(mounted, "pipe")
	assert.Equal(t, errAccess, errno)
}
