package embedded

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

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

func TestOnlyALookThatDoesNotReturnIsStuck(t *testing.T) {
	for took, want := range map[time.Duration]bool{0: false, (stuckLooks - 1) * lookEvery: false, (stuckLooks + 1) * lookEvery: true} {
		synctest.Test(t, func(t *testing.T) {
			stopped := make(chan struct{})
			time.AfterFunc(time.Hour, func() { close(stopped) })
			assert.Equal(t, want, stuck(func() { time.Sleep(took) }, time.Tick(lookEvery), stopped), took)
			time.Sleep(2 * took) // for the last look
		})
	}
}
