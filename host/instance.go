package host

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/host/internal/gate"
	"github.com/wasmworker/wasmworker/host/internal/rewrite"
	"github.com/wasmworker/wasmworker/host/internal/snapshot"
	"github.com/wasmworker/wasmworker/host/internal/wasi"
)

// An instance handles one message at a time.
type instance struct {
	module *Module
	wasm   api.Module
	memory *snapshot.Memory
	system *wasi.System
	turn   *gate.Turn
	caller caller

	fuel, flags    api.MutableGlobal
	globals        []api.MutableGlobal
	main, reseeder entry
	arguments      [1]uint64

	origin     *origin // nil until it has one
	ownsOrigin bool
	kept       holding // of its group's idle instances
	resizing   bool    // see announceSize

	run
}

// newInstance returns an instance in the state of an origin, or with nothing run yet if that is nil.
func (m *Module) newInstance(o *origin) (*instance, error) {
	memory, err := snapshot.New(int(m.memory))
	if err != nil {
		return nil, err
	}
	in := &instance{module: m, memory: memory, turn: m.share.Turn()}
	in.caller = caller{context.Background(), in}
	in.system = wasi.New(in, m.args, m.mounts)
	in.main.name, in.reseeder.name = m.code.main, abi.ExportReseed
	if err = in.instantiate(); err == nil && o != nil {
		err = in.adopt(o)
	}
	if err != nil {
		in.close()
		return nil, err
	}
	return in, nil
}

func (in *instance) instantiate() (err error) {
	code := in.module.code
	if !in.memory.Grow(uint64(max(code.memory, 0))) {
		return fmt.Errorf("the system has no %s of memory for an instance", formatBytes(code.memory))
	}
	ctx := experimental.WithMemoryAllocator(context.Background(), allocator{in})
	config := wazero.NewModuleConfig().WithName("").WithStartFunctions()
	wasm, err := in.module.runtime.engine.InstantiateModule(ctx, code.compiled, config)
	if err != nil {
		return fmt.Errorf("the module cannot be instantiated: %w", err)
	}
	in.wasm = wasm
	global := func(name string) api.MutableGlobal { return wasm.ExportedGlobal(name).(api.MutableGlobal) }
	in.fuel, in.flags = global(rewrite.ExportFuel), global(rewrite.ExportFlags)
	for _, name := range code.globals {
		in.globals = append(in.globals, global(name))
	}
	return in.bind(&in.main)
}

// close frees the instance, which must not be running. Unmapping and closing what the process has
// itself opened does not fail, and nobody could act on it if it did.
func (in *instance) close() {
	if in.wasm != nil {
		_ = in.wasm.Close(context.Background())
	}
	in.kept.give()
	in.system.Close()
	_ = in.memory.Close()
	if in.ownsOrigin {
		_ = in.origin.close()
	}
}

func (in *instance) flagged(bit uint64) bool { return in.flags.Get()&bit != 0 }

// An allocator lends wazero the instance's memory, which refuses to grow past the limit.
type allocator struct{ in *instance }

func (a allocator) Allocate(_, _ uint64) experimental.LinearMemory { return a }

func (a allocator) Free() {}

func (a allocator) Reallocate(size uint64) []byte {
	if !a.in.resizing && !a.in.memory.Grow(size) {
		return nil
	}
	return a.in.memory.Bytes()
}

// announceSize tells wazero that the memory has another size, and says whether it could. wazero has no
// call for that, but growing adopts whatever the allocator returns, even if it is shorter. That fails
// once the memory has reached the maximum that the module declares.
func (in *instance) announceSize() bool {
	if in.module.code.memory < 0 {
		return true
	}
	memory, size := in.wasm.Memory(), uint32(len(in.memory.Bytes()))
	if memory.Size() != size {
		in.resizing = true
		memory.Grow(1)
		in.resizing = false
	}
	return memory.Size() == size
}

// An entry is an exported function, with the native stack that wazero runs it on.
type entry struct {
	name     string
	function api.Function
	stack    reflect.Value
}

// keptStack is the largest native stack that is kept for the next message.
const keptStack = 1 << 20

// bind finds an entry's function, with a new stack. wazero does not tell how large a stack has grown,
// and no sum over the module's code can, so it is read from wazero's own field. Where that is missing,
// nothing runs.
func (in *instance) bind(e *entry) error {
	e.function, e.stack = in.wasm.ExportedFunction(e.name), reflect.Value{}
	if engine := reflect.Indirect(reflect.ValueOf(e.function)); engine.Kind() == reflect.Struct {
		e.stack = engine.FieldByName("stack")
	}
	if !e.stack.IsValid() || e.stack.Type() != reflect.TypeFor[[]byte]() {
		return errors.New("the stack of a handler cannot be bounded: the sandbox needs wazero 1.12 and its compiler, on amd64 or arm64")
	}
	return nil
}

// call runs an entry, with an argument if it takes one, and returns its result if it has one.
func (in *instance) call(e *entry, argument uint32) (uint32, error) {
	if e.function == nil {
		if err := in.bind(e); err != nil {
			return 0, hostError{err}
		}
	}
	in.entry, in.arguments[0] = e, uint64(argument)
	err := e.function.CallWithStack(&in.caller, in.arguments[:])
	if e.stack.Len() > keptStack {
		*e = entry{name: e.name}
	}
	return uint32(in.arguments[0]), err
}
