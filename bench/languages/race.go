package main

import (
	"context"
	"crypto/rand"
	"log"
	"slices"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/bench/internal/rig"
)

// receipt is what every handler must make of the sample.
const receipt = `{"order":"ord-2026-004217","units":92,"totalCents":81727}`

type contender struct {
	handle func() (output []byte)
	times  []float64 // microseconds a message, for each round
}

func (c *contender) median() float64 { return slices.Sorted(slices.Values(c.times))[len(c.times)/2] }

// race has the contenders take short turns, so that a change in the machine's load meets them all.
func race(contenders []*contender) {
	const turn = 5 * time.Millisecond
	for range *rounds {
		for i, c := range contenders {
			began, n := time.Now(), 0
			for ; n%16 != 0 || time.Since(began) < turn; n++ {
				if output := c.handle(); string(output) != receipt {
					log.Fatalf("contender %d wrote %q", i, output)
				}
			}
			c.times = append(c.times, time.Since(began).Seconds()*1e6/float64(n))
		}
	}
}

// floor runs a module, unchanged, on one reused instance: no deadline, no reset and no reseeding.
func floor(wasm, payload []byte) func() []byte {
	ctx := context.Background()
	runtime := wazero.NewRuntime(ctx)
	wasi_snapshot_preview1.MustInstantiate(ctx, runtime)
	code := rig.Must(runtime.CompileModule(ctx, wasm))

	var output []byte
	calls := map[string]api.GoModuleFunc{
		"read": func(_ context.Context, m api.Module, stack []uint64) {
			into, _ := m.Memory().Read(uint32(stack[1]), uint32(stack[2]))
			copy(into, payload)
			stack[0] = uint64(len(payload))
		},
		"write": func(_ context.Context, m api.Module, stack []uint64) {
			written, _ := m.Memory().Read(uint32(stack[0]), uint32(stack[1]))
			output = append(output, written...)
		},
	}
	imports := runtime.NewHostModuleBuilder(abi.ImportModule)
	for _, f := range code.ImportedFunctions() {
		if module, name, _ := f.Import(); module == abi.ImportModule {
			call, ok := calls[name]
			if !ok {
				call = func(context.Context, api.Module, []uint64) { log.Fatalf("the handler called %s", name) }
			}
			imports.NewFunctionBuilder().WithGoModuleFunction(call, f.ParamTypes(), f.ResultTypes()).Export(name)
		}
	}
	rig.Must(imports.Instantiate(ctx))

	config := wazero.NewModuleConfig().WithSysWalltime().WithSysNanotime().WithRandSource(rand.Reader)
	handler := rig.Must(runtime.InstantiateModule(ctx, code, config.WithStartFunctions(abi.ExportInitialize))).ExportedFunction(abi.ExportHandle)
	stack := make([]uint64, 1)
	return func() []byte {
		output, stack[0] = output[:0], uint64(len(payload))
		rig.Check(handler.CallWithStack(ctx, stack))
		return output
	}
}
