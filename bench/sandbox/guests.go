package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/wasmworker/wasmworker/internal/testkit"
)

// build runs a compiler that writes to a folder, and returns the file of that name in it.
func build(name string, command func(dir string) *exec.Cmd) []byte {
	dir := must(os.MkdirTemp("", "bench-sandbox-"))
	defer os.RemoveAll(dir)
	cmd := command(dir)
	if said, err := cmd.CombinedOutput(); err != nil {
		check(fmt.Errorf("%s: %w (make tools installs the toolchains)\n%s", cmd, err, said))
	}
	return must(os.ReadFile(filepath.Join(dir, name)))
}

// tool prepares to run a program that scripts/tools installed, or else one on PATH.
func tool(name string, args ...string) *exec.Cmd {
	found, _ := filepath.Glob(filepath.Join(testkit.ToolsDir(), "*", "bin", name))
	if len(found) == 0 {
		return exec.Command(name, args...)
	}
	cmd := exec.Command(found[0], args...)
	cmd.Env = append(os.Environ(), "PATH="+filepath.Dir(found[0])+string(os.PathListSeparator)+os.Getenv("PATH"))
	return cmd
}

func goGuest(mode string, folder ...string) []byte {
	return build("guest", func(dir string) *exec.Cmd {
		cmd := exec.Command("go", "build", "-buildvcs=false", "-buildmode="+mode, "-o", filepath.Join(dir, "guest"), ".")
		cmd.Dir, cmd.Env = testkit.Path(folder...), append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
		return cmd
	})
}

const rustTarget = "wasm32-unknown-unknown"

func goOrders() []byte  { return goGuest("c-shared", "guests", "orders") }
func goCommand() []byte { return goGuest("exe", "bench", "sandbox", "testdata", "command") }

func rustOrders() []byte {
	return build(rustTarget+"/release/examples/orders.wasm", func(dir string) *exec.Cmd {
		return tool("cargo", "build", "--release", "--offline", "--target", rustTarget, "--example", "orders",
			"--manifest-path", testkit.Path("sdk", "rust", "Cargo.toml"), "--target-dir", dir)
	})
}

func rustCommand() []byte {
	return build("command.wasm", func(dir string) *exec.Cmd {
		return tool("rustc", "--edition=2021", "-O", "-Cstrip=debuginfo", "--crate-type=cdylib", "--target", rustTarget,
			"--out-dir", dir, testkit.Path("bench", "sandbox", "testdata", "command.rs"))
	})
}

// wat assembles a file of the repository's testdata.
func wat(path ...string) []byte {
	return build("guest", func(dir string) *exec.Cmd {
		return tool("wat2wasm", "-o", filepath.Join(dir, "guest"), testkit.Path(append([]string{"testdata"}, path...)...))
	})
}

func order() []byte { return must(os.ReadFile(testkit.Path("guests", "orders", "sample.json"))) }
