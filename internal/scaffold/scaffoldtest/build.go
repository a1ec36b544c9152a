// Package scaffoldtest builds handlers as a user would, in a new project, for tests and benchmarks.
package scaffoldtest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/wasmworker/wasmworker/internal/scaffold"
	"github.com/wasmworker/wasmworker/internal/testkit"
)

// Env returns an environment whose PATH starts with first, and then has the tools of scripts/tools.
func Env(first ...string) []string {
	tools, _ := filepath.Glob(filepath.Join(testkit.ToolsDir(), "*", "bin"))
	path := strings.Join(append(append(first, tools...), os.Getenv("PATH")), string(os.PathListSeparator))
	return append(os.Environ(), "PATH="+path, "npm_config_prefer_offline=true")
}

// Example returns the path of an SDK's example: orders or conformance.
func Example(l scaffold.Language, name string) string {
	switch {
	case l.Name == "go" && name == "orders":
		return testkit.Path("guests", "orders", "main.go")
	case l.Name == "go":
		return testkit.Path("sdk", "go", "examples", name, "main.go")
	}
	return testkit.Path("sdk", l.Name, "examples", name+filepath.Ext(sourceOf(l)))
}

// The examples of the JavaScript SDK are in TypeScript, which a project prefers where it has both.
func sourceOf(l scaffold.Language) string { return strings.Replace(l.Source, ".js", ".ts", 1) }

// Build makes a copy of a source file the handler of the project in dir, and returns its module.
func Build(ctx context.Context, l scaffold.Language, dir, source string) ([]byte, error) {
	code, err := os.ReadFile(source)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(dir, sourceOf(l)), code, 0o666); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, "make", "-C", dir)
	cmd.Env = Env()
	if said, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building %s: %w\n%s", source, err, said)
	}
	return os.ReadFile(filepath.Join(dir, "handler.wasm"))
}
