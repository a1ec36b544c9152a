// Package host runs untrusted WebAssembly handlers: a module and a message go in, and a verdict comes out.
//
// Each message has a deadline and a memory limit, starts from the module's initial state, and reaches
// nothing that its [Settings] do not grant. docs/sandbox.md says how, and states every limit.
package host

import (
	"context"
	"errors"
	"io"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/wasmworker/wasmworker/host/internal/budget"
	"github.com/wasmworker/wasmworker/host/internal/compile"
	"github.com/wasmworker/wasmworker/host/internal/egress"
	"github.com/wasmworker/wasmworker/host/internal/gate"
)

// ErrClosed is the error of a call on a runtime or module that has been closed.
var ErrClosed = errors.New("the sandbox is closed")

// idlePeriod is how long an instance must go unused before it is freed.
const idlePeriod = 15 * time.Second

// Options configure a [Runtime].
type Options struct {
	// CacheDir is where compiled code is kept between runs; if it is empty, none is. Whoever can write
	// to it can run code as this process.
	CacheDir string
	// Compiler bounds the cost of compiling. If it is nil, modules compile in this process, and a
	// hostile one can take minutes and gigabytes.
	Compiler Compiler
	// Slots is how many handlers run at once; 0 is the number of CPUs that the process may use. Keep
	// GOMAXPROCS two above it, so that the rest of the program never waits for a handler.
	Slots int
	// Memory is the most bytes that the memory limits of running messages add up to; 0 is no bound.
	// Further messages wait. One that waits for a call counts only what it has.
	Memory int64
}

// A Compiler compiles modules outside this process. [ChildCompiler] makes one.
type Compiler interface {
	compiler() compile.Func
}

type childCompiler []string

func (argv childCompiler) compiler() compile.Func { return compile.Child(argv, compile.LimitsFor) }

// ChildCompiler compiles each module in a new process with limits on its time and memory. The program
// that argv names must be built with the same version of this package, and call [ServeCompiler].
func ChildCompiler(argv ...string) Compiler { return childCompiler(slices.Clone(argv)) }

// ServeCompiler is the whole work of the process that [ChildCompiler] starts. It lowers the process's
// resource limits, and the process must exit when it returns.
func ServeCompiler(stdin io.Reader, stdout io.Writer) error { return compile.Serve(stdin, stdout) }

// Runtime compiles modules, and shares the CPUs among them. It is safe for concurrent use.
type Runtime struct {
	engine *compile.Engine
	gate   *gate.Gate
	slots  int

	memory    budget.Budget
	maxMemory int64

	network  egress.Network
	portable bool // reset as on systems that have no page table to read

	closing chan struct{}
	busy    sync.WaitGroup // loads, and the goroutine that frees idle instances
	close   func() error

	mu      sync.Mutex
	code    map[string]*code // by digest
	modules map[*Module]struct{}
}

// NewRuntime returns a runtime, which must be closed.
func NewRuntime(options Options) (*Runtime, error) {
	r := &Runtime{
		slots:   options.Slots,
		network: egress.System(),
		closing: make(chan struct{}),
		code:    map[string]*code{},
		modules: map[*Module]struct{}{},
	}
	if r.slots <= 0 {
		r.slots = min(runtime.GOMAXPROCS(0), runtime.NumCPU())
	}
	r.gate, r.maxMemory = gate.New(r.slots), options.Memory
	r.memory.SetTotal(options.Memory)
	var child compile.Func
	if options.Compiler != nil {
		child = options.Compiler.compiler()
	}
	var err error
	if r.engine, err = compile.NewEngine(options.CacheDir, child, min(max(r.slots, 2), 4)); err != nil {
		return nil, err
	}
	if err := provideImports(r.engine); err != nil {
		return nil, errors.Join(err, r.engine.Close(context.Background()))
	}
	r.close = sync.OnceValue(r.shutDown)
	r.busy.Go(r.freeIdle)
	return r, nil
}

// Slots returns how many handlers run at once.
func (r *Runtime) Slots() int { return r.slots }

// Close closes the modules that are still open, and so waits for their messages.
func (r *Runtime) Close() error { return r.close() }

func (r *Runtime) shutDown() error {
	r.mu.Lock()
	close(r.closing)
	r.mu.Unlock()
	r.busy.Wait()
	var errs []error
	for _, m := range r.open() {
		errs = append(errs, m.Close())
	}
	return errors.Join(append(errs, r.engine.Close(context.Background()))...)
}

// enter keeps the runtime open until busy.Done, unless it is already closing.
func (r *Runtime) enter() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	select {
	case <-r.closing:
		return false
	default:
		r.busy.Add(1)
		return true
	}
}

func (r *Runtime) open() []*Module {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.modules))
}

func (r *Runtime) freeIdle() {
	for tick := time.Tick(idlePeriod); ; {
		select {
		case <-r.closing:
			return
		case <-tick:
			for _, m := range r.open() {
				m.pool.trim()
			}
		}
	}
}
