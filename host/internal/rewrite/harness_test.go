package rewrite

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
)

var errOutOfFuel = errors.New("out of fuel")

// An engine runs modules on wazero, as they are or rewritten.
type engine struct {
	wazero.Runtime
	rewrites bool
	portion  uint64 // what the meter hands out
	refuels  int
	patience int // if not zero, the refuel at which the meter stops the module
}

func newEngine(t testing.TB, config wazero.RuntimeConfig, rewrites bool) *engine {
	t.Helper()
	// Portions are tiny, so that the meter is called from nearly every place that it can be.
	e := &engine{Runtime: wazero.NewRuntimeWithConfig(context.Background(), config), rewrites: rewrites, portion: 50}
	t.Cleanup(func() { _ = e.Close(context.Background()) })
	meter := func(_ context.Context, stack []uint64) {
		if e.refuels++; e.refuels == e.patience {
			panic(errOutOfFuel)
		}
		stack[0] = e.portion
	}
	_, err := e.NewHostModuleBuilder(MeterModule).NewFunctionBuilder().
		WithGoFunction(api.GoFunc(meter), nil, []api.ValueType{api.ValueTypeI32}).Export(MeterName).Instantiate(context.Background())
	require.NoError(t, err)
	return e
}

func (e *engine) compile(wasm []byte) (wazero.CompiledModule, error) {
	if e.rewrites {
		m, err := Rewrite(wasm)
		if err != nil {
			return nil, err
		}
		wasm = m.Wasm
	}
	return e.CompileModule(context.Background(), wasm)
}

// instantiate does what plain wazero does, with the start function.
func (e *engine) instantiate(ctx context.Context, wasm []byte) (api.Module, error) {
	code, err := e.compile(wasm)
	if err != nil {
		return nil, err
	}
	m, err := e.InstantiateModule(ctx, code, wazero.NewModuleConfig().WithName("").WithStartFunctions())
	if err != nil {
		return nil, err
	}
	if start := m.ExportedFunction(ExportStart); start != nil {
		_, err = start.Call(ctx)
	}
	return m, err
}

// trapOf returns what went wrong, without where.
func trapOf(err error) string {
	if err == nil {
		return ""
	}
	first, _, _ := strings.Cut(err.Error(), "\n")
	return first
}

// callExport calls a function, and returns its results with the unused half of 32-bit ones cleared.
func callExport(ctx context.Context, f api.Function, args ...uint64) ([]uint64, error) {
	results, err := f.Call(ctx, args...)
	if err != nil {
		return nil, err
	}
	i := 0
	for _, t := range f.Definition().ResultTypes() {
		switch t {
		case i32, f32:
			results[i] = uint64(uint32(results[i]))
		case funcref:
			results[i] = min(results[i], 1) // It is an address.
		case v128:
			i++
		}
		i++
	}
	return results, nil
}
