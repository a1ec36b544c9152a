package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/wasmworker/wasmworker/internal/testkit"
)

// Build runs a compiler that writes to a folder, and returns the file of that name in it.
func Build(name string, command func(dir string) *exec.Cmd) []byte {
	dir := Must(os.MkdirTemp("", "bench-guest-"))
	defer os.RemoveAll(dir)
	cmd := command(dir)
	if said, err := cmd.CombinedOutput(); err != nil {
		Check(fmt.Errorf("%s: %w (make tools installs the toolchains)\n%s", cmd, err, said))
	}
	return Must(os.ReadFile(filepath.Join(dir, name)))
}

// Tool prepares to run a program that scripts/tools installed, or else one on PATH.
func Tool(name string, args ...string) *exec.Cmd {
	found, _ := filepath.Glob(filepath.Join(testkit.ToolsDir(), "*", "bin", name))
	if len(found) == 0 {
		return exec.Command(name, args...)
	}
	cmd := exec.Command(found[0], args...)
	cmd.Env = append(os.Environ(), "PATH="+filepath.Dir(found[0])+string(os.PathListSeparator)+os.Getenv("PATH"))
	return cmd
}

// GoGuest builds a folder of the repository, in the build mode c-shared or exe.
func GoGuest(mode string, folder ...string) []byte {
	return Build("guest", func(dir string) *exec.Cmd {
		cmd := exec.Command("go", "build", "-buildvcs=false", "-buildmode="+mode, "-o", filepath.Join(dir, "guest"), ".")
		cmd.Dir, cmd.Env = testkit.Path(folder...), append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
		return cmd
	})
}

// Wat assembles a file of the repository.
func Wat(path ...string) []byte {
	return Build("guest", func(dir string) *exec.Cmd {
		return Tool("wat2wasm", "-o", filepath.Join(dir, "guest"), testkit.Path(path...))
	})
}
