package main

import (
	"os"
	"os/exec"

	"github.com/wasmworker/wasmworker/bench/internal/rig"
	"github.com/wasmworker/wasmworker/internal/testkit"
)

const rustTarget = "wasm32-unknown-unknown"

func goOrders() []byte  { return rig.GoGuest("c-shared", "guests", "orders") }
func goCommand() []byte { return rig.GoGuest("exe", "bench", "sandbox", "testdata", "command") }

func rustOrders() []byte {
	return rig.Build(rustTarget+"/release/examples/orders.wasm", func(dir string) *exec.Cmd {
		return rig.Tool("cargo", "build", "--release", "--offline", "--target", rustTarget, "--example", "orders",
			"--manifest-path", testkit.Path("sdk", "rust", "Cargo.toml"), "--target-dir", dir)
	})
}

func rustCommand() []byte {
	return rig.Build("command.wasm", func(dir string) *exec.Cmd {
		return rig.Tool("rustc", "--edition=2021", "-O", "-Cstrip=debuginfo", "--crate-type=cdylib", "--target", rustTarget,
			"--out-dir", dir, testkit.Path("bench", "sandbox", "testdata", "command.rs"))
	})
}

// wat assembles a file of the repository's testdata.
func wat(path ...string) []byte { return rig.Wat(append([]string{"testdata"}, path...)...) }

func order() []byte { return rig.Must(os.ReadFile(testkit.Path("guests", "orders", "sample.json"))) }
