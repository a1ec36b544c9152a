package testkit

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

// Path returns the path of a file of the repository.
func Path(elem ...string) string {
	_, self, _, _ := runtime.Caller(0)
	return filepath.Join(append([]string{filepath.Dir(self), "..", ".."}, elem...)...)
}

// Wat assembles WebAssembly text, keeping its names.
func Wat(t testing.TB, text string) []byte {
	t.Helper()
	source := filepath.Join(t.TempDir(), "module.wat")
	require.NoError(t, os.WriteFile(source, []byte(text), 0o600))
	return build(t, func(out string) *exec.Cmd {
		return exec.CommandContext(t.Context(), Tool(t, "wat2wasm"), "--debug-names", "-o", out, source)
	})
}

// GoReactor builds a package of the repository, such as ./guests/invoice, as a reactor.
func GoReactor(t testing.TB, pkg string) []byte {
	t.Helper()
	return goModule(t, pkg, "c-shared")
}

// GoCommand builds a package of the repository as a WASI command.
func GoCommand(t testing.TB, pkg string) []byte {
	t.Helper()
	return goModule(t, pkg, "exe")
}

func goModule(t testing.TB, pkg, mode string) []byte {
	t.Helper()
	return build(t, func(out string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "go", "build", "-trimpath", "-buildvcs=false", "-buildmode="+mode, "-o", out, pkg)
		cmd.Dir = Path()
		cmd.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
		return cmd
	})
}

func build(t testing.TB, command func(out string) *exec.Cmd) []byte {
	t.Helper()
	out := filepath.Join(t.TempDir(), "module.wasm")
	said, err := command(out).CombinedOutput()
	require.NoError(t, err, "%s", said)
	module, err := os.ReadFile(out)
	require.NoError(t, err)
	return module
}
