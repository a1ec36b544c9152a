package scaffold_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/internal/scaffold"
	"github.com/wasmworker/wasmworker/internal/testkit"
)

// That each project builds, passes its test and handles its sample is tested in sdk, with the docs.

func TestAProjectReplacesNoFile(t *testing.T) {
	dir := t.TempDir()
	mine := filepath.Join(dir, "main.go")
	require.NoError(t, os.WriteFile(mine, []byte("mine"), 0o600))
	golang, err := scaffold.Find("go")
	require.NoError(t, err)
	require.ErrorIs(t, golang.Write(dir), scaffold.ErrExists)
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, entries, 1)
	content, err := os.ReadFile(mine)
	require.NoError(t, err)
	require.Equal(t, "mine", string(content))
}

func TestAnUnknownLanguageGetsTheList(t *testing.T) {
	_, err := scaffold.Find("../go")
	require.ErrorContains(t, err, "go, rust, c, zig, assemblyscript, js")
}

func TestAMissingCompilerGetsALineOnHowToInstallIt(t *testing.T) {
	maker := testkit.Tool(t, "make")
	t.Setenv("PATH", t.TempDir())
	t.Setenv("WASI_SDK_PATH", "")
	for _, l := range scaffold.Languages {
		dir := filepath.Join(t.TempDir(), "a new", "folder")
		require.NoError(t, l.Write(dir))
		require.Contains(t, l.Missing(), l.Install)
		for _, goal := range []string{"handler.wasm", "test"} {
			said, err := exec.Command(maker, "-C", dir, goal).CombinedOutput()
			require.Error(t, err)
			require.Contains(t, string(said), l.Missing()+"\n", "%s: make %s", l.Name, goal)
		}
	}
}
