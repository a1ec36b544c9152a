// Package testkit finds the programs that tests need, and builds modules with them.
package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Skip skips a test and says so loudly. Under CI=true it fails the test instead.
func Skip(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("cannot run, and CI skips nothing: %s", why)
	}
	// scripts/test prints this file at the end.
	if list, err := os.OpenFile(os.Getenv("WASMWORKER_SKIPPED"), os.O_WRONLY|os.O_APPEND, 0); err == nil {
		fmt.Fprintf(list, "  %s: %s\n", t.Name(), why)
		list.Close()
	}
	t.Skipf("SKIPPED %s: %s", t.Name(), why)
}

// ToolsDir is the folder that scripts/tools installs into.
func ToolsDir() string {
	if dir := os.Getenv("WASMWORKER_TOOLS"); dir != "" {
		return dir
	}
	cache := os.Getenv("XDG_CACHE_HOME")
	if cache == "" {
		cache = filepath.Join(os.Getenv("HOME"), ".cache")
	}
	return filepath.Join(cache, "wasmworker-tools")
}

// Tool returns the path of a program that scripts/tools installed, or else of one on PATH. It skips
// the test if there is neither.
func Tool(t testing.TB, name string) string {
	t.Helper()
	if found, _ := filepath.Glob(filepath.Join(ToolsDir(), "*", "bin", name)); len(found) > 0 {
		return found[0]
	}
	path, err := exec.LookPath(name)
	if err != nil {
		Skip(t, name+" is not installed; run make tools")
	}
	return path
}
