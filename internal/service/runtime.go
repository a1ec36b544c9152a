package service

import (
	"errors"
	"os"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/wasmworker/wasmworker/host"
	"github.com/wasmworker/wasmworker/internal/config"
)

// CompileCommand is the hidden command by which this program compiles a module in a child process.
const CompileCommand = "compile-module"

// runningProgram is this very program on Linux, even after an upgrade has replaced its file.
const runningProgram = "/proc/self/exe"

// NewRuntime returns a sandbox that keeps compiled code in data_dir. Where that cannot be written, as
// in a read-only container, the code is kept in a temporary folder, which done removes.
func NewRuntime(c *config.Config) (_ *host.Runtime, done func(), err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	if _, err := os.Stat(runningProgram); err == nil {
		self = runningProgram
	}
	var temporary string
	cache, err := DataFolder(c, "code")
	if err != nil {
		if temporary, _ = os.MkdirTemp("", "wasmworker-code-"); temporary == "" {
			return nil, nil, err
		}
		cache = temporary
	}
	runtime, err := host.NewRuntime(host.Options{Memory: memoryBudget(c), CacheDir: cache, Compiler: host.ChildCompiler(self, CompileCommand)})
	if err != nil {
		return nil, nil, errors.Join(err, os.RemoveAll(temporary))
	}
	return runtime, func() {
		_ = runtime.Close()
		_ = os.RemoveAll(temporary)
	}, nil
}

// memoryBudget is max_memory, or else three quarters of what the container or the machine has. The
// rest is for compiled code, prefetched messages and the embedded broker.
func memoryBudget(c *config.Config) int64 {
	if c.MaxMemory > 0 {
		return int64(c.MaxMemory)
	}
	available, _ := memlimit.FromSystem() // 0, which is no bound, where it is not known
	if contained, err := memlimit.FromCgroup(); err == nil && (available == 0 || contained < available) {
		available = contained
	}
	return int64(available / 4 * 3)
}
