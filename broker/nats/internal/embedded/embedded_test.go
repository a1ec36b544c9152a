package embedded

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOneServerThatSyncsEveryWrite(t *testing.T) {
	dir := t.TempDir()
	var folders []*Folder
	for range 2 {
		f, err := Open(dir, slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		c, err := f.Dial(t.Context())
		require.NoError(t, err)
		c.Close()
		require.NoError(t, f.Stay(t.Context()))
		t.Cleanup(func() { require.NoError(t, f.Close()) })
		folders = append(folders, f)
	}
	assert.True(t, folders[0].serving.server.JetStreamConfig().SyncAlways)
	assert.Nil(t, folders[1].serving)
}
