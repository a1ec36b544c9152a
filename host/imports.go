package host

import (
	"context"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/host/internal/rewrite"
	"github.com/wasmworker/wasmworker/host/internal/wasi"
)

// A hostFunction is something that a module can import.
type hostFunction struct {
	params, results string // "i" for each i32, and "I" for each i64
	// call takes the arguments, with the upper half of each i32 zero.
	call func(in *instance, a []uint64) int32
}

// imports is all that a module can import, by module and name.
var imports = map[string]map[string]hostFunction{
	abi.ImportModule: {
		"read":        {"iii", "i", (*instance).read},
		"explain":     {"iiii", "", (*instance).explain},
		"write":       {"ii", "", (*instance).write},
		"retry_after": {"I", "", (*instance).retryAfter},
		"log":         {"iii", "", (*instance).log},
		"http":        {"iiii", "i", capability((*instance).http)},
		"publish":     {"iiii", "i", capability((*instance).publish)},
		"kv_get":      {"ii", "i", capability((*instance).kvGet)},
		"kv_set":      {"iiiiI", "i", capability((*instance).kvSet)},
		"kv_add":      {"iiiiI", "i", capability((*instance).kvAdd)},
		"kv_delete":   {"ii", "i", capability((*instance).kvDelete)},
	},
	wasi.ModuleName: wasiImports(),
}

func wasiImports() map[string]hostFunction {
	functions := map[string]hostFunction{}
	for name, f := range wasi.Functions {
		results := "i"
		if name == wasi.ExitName {
			results = ""
		}
		functions[name] = hostFunction{f.Params, results, func(in *instance, a []uint64) int32 {
			return int32(f.Call(in.system, a))
		}}
	}
	return functions
}

var valueTypes = strings.NewReplacer("i", string(rune(api.ValueTypeI32)), "I", string(rune(api.ValueTypeI64)))

func signature(params, results string) rewrite.Signature {
	return rewrite.Signature{Params: valueTypes.Replace(params), Results: valueTypes.Replace(results)}
}

func (f *hostFunction) signature() rewrite.Signature { return signature(f.params, f.results) }

// A caller is the context of a call into an instance, by which host functions find it again.
type caller struct {
	context.Context
	instance *instance
}

// Call makes f an api.GoFunction. Any call may be where a message stops, or waits for its turn.
func (f *hostFunction) Call(ctx context.Context, stack []uint64) {
	in := ctx.(*caller).instance
	in.Check()
	for i := range len(f.params) {
		if f.params[i] == 'i' {
			stack[i] = uint64(uint32(stack[i]))
		}
	}
	if result := f.call(in, stack); f.results != "" {
		stack[0] = api.EncodeI32(result)
	}
}

func provideImports(engine wazero.Runtime) error {
	meter := map[string]hostFunction{rewrite.MeterName: {"", "i", (*instance).meter}}
	if err := provide(engine, rewrite.MeterModule, meter); err != nil {
		return err
	}
	for module, functions := range imports {
		if err := provide(engine, module, functions); err != nil {
			return err
		}
	}
	return nil
}

func provide(engine wazero.Runtime, module string, functions map[string]hostFunction) error {
	builder := engine.NewHostModuleBuilder(module)
	for name, f := range functions {
		s := f.signature()
		builder.NewFunctionBuilder().WithGoFunction(&f, []api.ValueType(s.Params), []api.ValueType(s.Results)).Export(name)
	}
	_, err := builder.Instantiate(context.Background())
	return err
}
