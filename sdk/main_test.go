package sdk_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/internal/scaffold/scaffoldtest"
	"github.com/wasmworker/wasmworker/internal/testkit"
	"github.com/wasmworker/wasmworker/internal/testkit/program"
	"github.com/wasmworker/wasmworker/sdk"
)

// bin holds wasmworker and the conformance kit. Large modules go through them, because wazero's
// compiler is many times slower under the race detector.
var bin string

func TestMain(m *testing.M) {
	var err error
	if bin, err = os.MkdirTemp("", "wasmworker-sdk-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(bin)
	if _, err := program.Build(context.Background(), bin); err != nil {
		log.Panic(err)
	}
	if said, err := exec.Command("go", "build", "-buildvcs=false", "-o", bin, "./conformance").CombinedOutput(); err != nil {
		log.Panicf("%v\n%s", err, said)
	}
	m.Run()
}

// shell runs a script in dir as a user would, with wasmworker and the toolchains on the PATH.
func shell(t *testing.T, dir, script string) (string, error) {
	cmd := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = dir, append(scaffoldtest.Env(bin), "WASMWORKER_HTTP__LISTEN=127.0.0.1:0")
	said, err := cmd.CombinedOutput()
	return string(said), err
}

func mustShell(t *testing.T, dir, script string) string {
	t.Helper()
	said, err := shell(t, dir, script)
	require.NoError(t, err, "%s\n%s", script, said)
	return said
}

type report struct{ Verdict, Reason, Description, Output, Stack string }

// invoke runs a project's module twice on a payload, and returns both reports and the log.
func invoke(t *testing.T, dir, payload string) (first, second report, log string) {
	t.Helper()
	result := program.Program{Binary: filepath.Join(bin, "wasmworker"), Dir: dir}.
		Run(t.Context(), payload, "invoke", "handler.wasm", "--json", "--repeat", "2")
	reports := json.NewDecoder(strings.NewReader(result.Stdout))
	require.NoError(t, reports.Decode(&first), result.Stderr)
	require.NoError(t, reports.Decode(&second))
	return first, second, result.Stderr
}

func TestTheKitFailsAModuleThatOnlyAcknowledges(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	module := testkit.Wat(t, `(module (memory (export "memory") 1)
		(func (export "wasmworker_handle_v1") (param i32) (result i32) i32.const 1))`)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "handler.wasm"), module, 0o600))
	said, err := shell(t, dir, "conformance handler.wasm")
	require.Error(t, err)
	require.Equal(t, 1, strings.Count("\n"+said, "\nok "), "it is a reactor, and no more:\n%s", said)
}

func Example() {
	languages, _ := fs.Glob(sdk.Files, "*")
	fmt.Println(languages)
	// Output: [assemblyscript c go js rust zig]
}
