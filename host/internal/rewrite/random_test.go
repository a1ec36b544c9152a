package rewrite

import (
	"context"
	"flag"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/wasmworker/wasmworker/internal/testkit"
)

var programs = flag.Int("programs", 40, "how many random programs of each kind to compare")

// randomProgram has binaryen make a valid module that ends, from a seed.
func randomProgram(t testing.TB, seed uint64, size int) []byte {
	t.Helper()
	noise := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(noise)
	dir := t.TempDir()
	from, to := filepath.Join(dir, "noise"), filepath.Join(dir, "module.wasm")
	require.NoError(t, os.WriteFile(from, noise, 0o600))
	// Which NaN an operation gives may depend on the registers that it is compiled to.
	args := []string{from, "-ttf", "--denan", "-o", to, "--mvp-features", "--enable-sign-ext", "--enable-mutable-globals",
		"--enable-nontrapping-float-to-int", "--enable-simd", "--enable-bulk-memory", "--enable-multivalue", "--enable-reference-types"}
	if seed%2 == 1 {
		args = append(args, "-O1") // The optimiser gives control flow other shapes.
	}
	said, err := exec.CommandContext(t.Context(), testkit.Tool(t, "wasm-opt"), args...).CombinedOutput()
	require.NoError(t, err, "%s", said)
	wasm, err := os.ReadFile(to)
	require.NoError(t, err)
	return wasm
}

// A step is what calling one export did.
type step struct {
	Export, Trap    string
	Logged, Results []uint64
	Memory          uint32 // a checksum
}

// trace calls each export of a module in turn. Each import records its arguments.
func trace(t *testing.T, wasm []byte, rewrites bool, argument uint64) (steps []step) {
	e := newEngine(t, wazero.NewRuntimeConfig(), rewrites)
	code, err := e.compile(wasm)
	require.NoError(t, err)
	var logged []uint64
	builder := e.NewHostModuleBuilder("fuzzing-support")
	for _, f := range code.ImportedFunctions() {
		if module, name, _ := f.Import(); module != MeterModule {
			record := func(_ context.Context, stack []uint64) {
				if params := f.ParamTypes(); len(params) > 0 && params[0] >= f64 {
					logged = append(logged, uint64(uint32(stack[0])))
				}
				clear(stack)
			}
			builder.NewFunctionBuilder().WithGoFunction(api.GoFunc(record), f.ParamTypes(), f.ResultTypes()).Export(name)
		}
	}
	_, err = builder.Instantiate(t.Context())
	require.NoError(t, err)
	m, err := e.instantiate(t.Context(), wasm)
	require.NoError(t, err)

	for _, name := range slices.Sorted(maps.Keys(code.ExportedFunctions())) {
		if strings.HasPrefix(name, Reserved) {
			continue
		}
		f := m.ExportedFunction(name)
		var args []uint64
		for _, param := range f.Definition().ParamTypes() {
			switch param {
			case v128:
				args = append(args, argument, argument)
			case funcref, externref:
				args = append(args, 0)
			default:
				args = append(args, argument)
			}
		}
		results, err := callExport(t.Context(), f, args...)
		memory, _ := m.Memory().Read(0, m.Memory().Size())
		steps, logged = append(steps, step{name, trapOf(err), logged, results, crc32.ChecksumIEEE(memory)}), nil
	}
	return steps
}

func requireSame(t *testing.T, wasm []byte, argument uint64) []step {
	t.Helper()
	want := trace(t, wasm, false, argument)
	require.Equal(t, want, trace(t, wasm, true, argument))
	return want
}

func TestRandomPrograms(t *testing.T) {
	returned := 0
	for seed := range uint64(*programs) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			wasm := randomProgram(t, seed, 12_000)
			if !valid(t, wasm) {
				// Now and then binaryen uses a later feature than it was given.
				_, err := newEngine(t, wazero.NewRuntimeConfig(), true).compile(wasm)
				require.Error(t, err)
				return
			}
			for _, s := range requireSame(t, wasm, seed) {
				if s.Trap == "" {
					returned++
				}
			}
		})
	}
	require.Greater(t, returned, *programs, "the programs do nothing but trap")
}

// TestRandomJumps makes functions of the shape that the Go compiler writes, which binaryen does not,
// along with near misses that must not be threaded. Each hashes the path that it takes.
func TestRandomJumps(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	write := func(words ...string) { text.WriteString(strings.Join(words, " ") + "\n") }
	number := func(below int) string { return strconv.Itoa(r.IntN(below)) }
	write("(module (memory 1)")
	for function := range 5 * *programs {
		blocks, entries := 1+r.IntN(6), 1+r.IntN(8)
		write(`(func (export "` + strconv.Itoa(function) + `") (param $pc i32) (result i32 i32) (local $other i32) (local $hash i32) (local $turns i32)`)
		write("block $out loop $top", strings.Repeat("block ", blocks), "local.get $pc br_table")
		for range entries {
			// The depth "blocks" is the loop itself, which would never end.
			write(strconv.Itoa([]int{r.IntN(blocks), blocks + 1}[r.IntN(12)/11]))
		}
		for range blocks {
			write("end (local.set $hash (i32.add (i32.mul (local.get $hash) (i32.const 31)) (i32.add (local.get $pc) (i32.const", number(1000), "))))")
			write("(br_if $out (i32.gt_u (local.tee $turns (i32.add (local.get $turns) (i32.const 1))) (i32.const 40)))")
			for range r.IntN(3) {
				write("(i32.and (local.get $hash) (i32.const", strconv.Itoa(1<<r.IntN(5)), ")) if block i32.const", strconv.Itoa(r.IntN(entries+2)-1))
				write([]string{
					"local.set $pc br $top", "local.set $pc br $top", "local.set $pc br $top", "local.set $other br $top",
					"local.set $pc br $out", "local.set $pc br 0", "local.tee $pc br_if $top", "local.get $turns i32.add local.set $pc br $top",
				}[r.IntN(8)], "end end")
			}
		}
		write("end end local.get $hash local.get $pc)")
	}
	write(")")
	wasm := testkit.Wat(t, text.String())
	for argument := range uint64(3) {
		requireSame(t, wasm, argument)
	}
}
