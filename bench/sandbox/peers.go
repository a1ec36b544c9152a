package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"log"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/bench/internal/rig"
	"github.com/wasmworker/wasmworker/host"
)

// An exchange is the least host that a reactor can have: it gives the payload and takes the output.
type exchange struct{ payload, output []byte }

func (e *exchange) call(name string, memory []byte, stack []uint64) {
	switch name {
	case "read":
		copy(memory[uint32(stack[1]):][:uint32(stack[2])], e.payload)
		stack[0] = uint64(len(e.payload))
	case "write":
		e.output = append(e.output[:0], memory[uint32(stack[0]):][:uint32(stack[1])]...)
	default:
		log.Fatalf("the guest called %s, which the benchmark does not provide", name)
	}
}

// abiImports returns what a module imports of the ABI, by name.
func abiImports(code wazero.CompiledModule) map[string]api.FunctionDefinition {
	found := map[string]api.FunctionDefinition{}
	for _, f := range code.ImportedFunctions() {
		if module, name, _ := f.Import(); module == abi.ImportModule {
			found[name] = f
		}
	}
	return found
}

// A plain is a module, unchanged, on wazero.
type plain struct {
	exchange
	runtime wazero.Runtime
	code    wazero.CompiledModule
}

func newPlain(wasm, payload []byte, config wazero.RuntimeConfig) *plain {
	ctx := context.Background()
	p := &plain{exchange: exchange{payload: payload}, runtime: wazero.NewRuntimeWithConfig(ctx, config)}
	p.code = rig.Must(p.runtime.CompileModule(ctx, wasm))
	wasi_snapshot_preview1.MustInstantiate(ctx, p.runtime)
	builder := p.runtime.NewHostModuleBuilder(abi.ImportModule)
	for name, f := range abiImports(p.code) {
		call := func(_ context.Context, m api.Module, stack []uint64) {
			memory, _ := m.Memory().Read(0, m.Memory().Size())
			p.call(name, memory, stack)
		}
		builder.NewFunctionBuilder().WithGoModuleFunction(api.GoModuleFunc(call), f.ParamTypes(), f.ResultTypes()).Export(name)
	}
	rig.Must(builder.Instantiate(ctx))
	return p
}

func realWorld() wazero.ModuleConfig {
	return wazero.NewModuleConfig().WithName("").WithSysWalltime().WithSysNanotime().WithRandSource(rand.Reader)
}

func (p *plain) instantiate(ctx context.Context) api.Module {
	return rig.Must(p.runtime.InstantiateModule(ctx, p.code, realWorld().WithStartFunctions(abi.ExportInitialize)))
}

func (p *plain) handle(ctx context.Context, handler api.Function, stack []uint64) []byte {
	stack[0] = uint64(len(p.payload))
	if rig.Check(handler.CallWithStack(ctx, stack)); abi.Verdict(stack[0]) != abi.Ack {
		rig.Check(errors.New("the guest did not acknowledge on plain wazero"))
	}
	return p.output
}

// reused is the floor: no deadline, no reset and no reseeding.
func reused(wasm, payload []byte) contender {
	ctx, p := context.Background(), newPlain(wasm, payload, wazero.NewRuntimeConfig())
	handler, stack := p.instantiate(ctx).ExportedFunction(abi.ExportHandle), make([]uint64, 1)
	return func() []byte { return p.handle(ctx, handler, stack) }
}

// renewed is wazero's own way to a deadline and a clean state.
func renewed(wasm, payload []byte) contender {
	p := newPlain(wasm, payload, wazero.NewRuntimeConfig().WithCloseOnContextDone(true))
	return func() []byte {
		ctx, cancel := context.WithTimeout(context.Background(), host.DefaultTimeout)
		defer cancel()
		instance := p.instantiate(ctx)
		defer instance.Close(ctx)
		return p.handle(ctx, instance.ExportedFunction(abi.ExportHandle), make([]uint64, 1))
	}
}

// plainCommand compiles a command once, for contenders that run it in a new instance with no limits.
func plainCommand(wasm []byte) func(payload []byte) contender {
	ctx, p := context.Background(), newPlain(wasm, nil, wazero.NewRuntimeConfig())
	return func(payload []byte) contender {
		return func() []byte {
			var stdout bytes.Buffer
			config := realWorld().WithStdin(bytes.NewReader(payload)).WithStdout(&stdout)
			rig.Check(rig.Must(p.runtime.InstantiateModule(ctx, p.code, config)).Close(ctx))
			return stdout.Bytes()
		}
	}
}
