package main

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/bench/internal/rig"
	"github.com/wasmworker/wasmworker/host"
)

const extismEntry = "run"

// inExtism runs the same guest as a plug-in with a timeout, on a reused instance. The payload takes the
// ABI's way in, which spares Extism the cost of its own.
func inExtism(wasm, payload []byte) contender {
	ctx, e := context.Background(), &exchange{payload: payload}
	declared := rig.Must(wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfigInterpreter()).CompileModule(ctx, wasm))
	// Extism shows host functions only its own memory. The guest's is the last that it allocates.
	var memory *heapMemory
	ctx = experimental.WithMemoryAllocator(ctx, experimental.MemoryAllocatorFunc(func(_, _ uint64) experimental.LinearMemory {
		memory = new(heapMemory)
		return memory
	}))
	var functions []extism.HostFunction
	for name, f := range abiImports(declared) {
		call := func(_ context.Context, _ *extism.CurrentPlugin, stack []uint64) { e.call(name, *memory, stack) }
		function := extism.NewHostFunctionWithStack(name, call, f.ParamTypes(), f.ResultTypes())
		function.SetNamespace(abi.ImportModule)
		functions = append(functions, function)
	}
	handler := declared.ExportedFunctions()[abi.ExportHandle].Index()
	manifest := extism.Manifest{
		Wasm:    []extism.Wasm{extism.WasmData{Data: withEntry(wasm, len(declared.ImportedFunctions()), handler, len(payload))}},
		Timeout: uint64(host.DefaultTimeout.Milliseconds()),
	}
	plugin := rig.Must(extism.NewPlugin(ctx, manifest, extism.PluginConfig{EnableWasi: true, ModuleConfig: realWorld()}, functions))
	return func() []byte {
		verdict, _, err := plugin.Call(extismEntry, nil)
		if rig.Check(err); abi.Verdict(verdict) != abi.Ack {
			rig.Check(errors.New("the guest did not acknowledge on Extism"))
		}
		return e.output
	}
}

// A heapMemory grows as wazero's own does.
type heapMemory []byte

func (m *heapMemory) Reallocate(size uint64) []byte {
	*m = append(*m, make([]byte, int(size)-len(*m))...)
	return *m
}

func (*heapMemory) Free() {}

// withEntry adds an export that calls the handler with a length, since Extism passes no arguments.
func withEntry(wasm []byte, imported int, handler uint32, length int) []byte {
	const typeSection, functionSection, exportSection, codeSection = 1, 3, 7, 10
	number := binary.AppendUvarint
	body := []byte{0, 0x41, byte(length) | 0x80, byte(length>>7) | 0x80, byte(length >> 14), 0x10} // i32.const, call
	body = append(number(body, uint64(handler)), 0x0b)

	out, counts := slices.Clone(wasm[:8]), map[byte]uint64{}
	for rest := wasm[8:]; len(rest) > 0; {
		id := rest[0]
		size, n := binary.Uvarint(rest[1:])
		section := rest[1+n:][:size]
		rest = rest[1+n+int(size):]

		counts[id], n = binary.Uvarint(section)
		added := map[byte][]byte{
			typeSection:     {0x60, 0, 1, 0x7f}, // () -> i32
			functionSection: number(nil, counts[typeSection]),
			exportSection:   number(append([]byte{byte(len(extismEntry))}, extismEntry+"\x00"...), uint64(imported)+counts[functionSection]),
			codeSection:     append([]byte{byte(len(body))}, body...),
		}[id]
		if added != nil {
			section = slices.Concat(number(nil, counts[id]+1), section[n:], added)
		}
		out = append(number(append(out, id), uint64(len(section))), section...)
	}
	return out
}
