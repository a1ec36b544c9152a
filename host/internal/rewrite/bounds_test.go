package rewrite

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tetratelabs/wazero"

	"github.com/wasmworker/wasmworker/internal/testkit"
)

// randomAccesses writes the body of a function that reaches memory near its arguments, in every way that
// the rewriter follows and in some that it must not.
func randomAccesses(r *rand.Rand) string {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	distance := func() string {
		return pick("0", "1", "8", "8", "16", "24", "-8", "-16", fmt.Sprint(maxDistance-1), fmt.Sprint(maxDistance), "-2147483648")
	}
	framed := r.IntN(3) == 0 // which is how Go reaches its stack
	var address func(depth int) string
	address = func(depth int) string {
		if framed {
			return "local.get $a i64.extend_i32_u i64.const " + pick("-8", "8", "16", "24") + " i64.add i32.wrap_i64"
		}
		if depth == 0 {
			return pick("local.get $a", "local.get $a", "local.get $b", "local.get $wide i32.wrap_i64")
		}
		return address(depth-1) + " " + pick(
			"i32.const "+distance()+" i32.add", "i32.const "+distance()+" i32.sub", "local.tee $b", "local.get $a i32.sub",
			"i64.extend_i32_u i64.const "+distance()+" i64.add i32.wrap_i64", "i64.extend_i32_s local.tee $wide i32.wrap_i64",
			"i64.extend_i32_u i64.const 4294967304 i64.sub i32.wrap_i64", "local.get $b local.get $a select",
			"i32.const 1 local.get $a i32.div_u drop", "i32.load8_u", "local.set $a local.get $a", "nop")
	}
	offset := func() string { return " offset=" + pick("0", "0", "0", "4", "8", "200", "65528") }
	var lines []string
	for range 2 + r.IntN(5) {
		load := address(r.IntN(3)) + pick(" i64.load", " i64.load8_s", " i64.load16_u", " i64.load32_u") + offset()
		lines = append(lines, pick(
			load+" local.get $sum i64.const 31 i64.mul i64.add local.set $sum",
			address(r.IntN(3))+" local.get $sum i64.const 77 i64.add"+pick(" i64.store", " i64.store8")+offset(),
			address(r.IntN(2))+" "+load+pick(" i64.store32", " i32.wrap_i64 i32.store16")+offset(),
			address(1)+" block "+load+" local.set $sum end i64.load local.set $sum",
			"local.get $sum local.get $b i32.eqz br_if 0 drop"))
	}
	return strings.Join(lines, "\n") + " local.get $sum"
}

func TestRandomAccesses(t *testing.T) {
	r, functions := rand.New(rand.NewPCG(3, 4)), 15**programs
	text := "(module (memory 2)"
	for i := range functions {
		text += fmt.Sprintf(`(func (export "%d") (param $a i32) (param $b i32) (result i64) (local $wide i64) (local $sum i64) %s)`, i, randomAccesses(r))
	}
	wasm := testkit.Wat(t, text+")")
	noise := make([]byte, 2*pageSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	type outcome struct {
		trap    string
		results []uint64
		memory  string
	}
	runner := func(rewrites bool) func(name string, a, b int32) outcome {
		m, err := newEngine(t, wazero.NewRuntimeConfig(), rewrites).instantiate(t.Context(), wasm)
		require.NoError(t, err)
		return func(name string, a, b int32) outcome {
			m.Memory().Write(0, noise)
			results, err := m.ExportedFunction(name).Call(t.Context(), uint64(uint32(a)), uint64(uint32(b)))
			if err != nil {
				return outcome{trap: trapOf(err)}
			}
			memory, _ := m.Memory().Read(0, m.Memory().Size())
			return outcome{results: results, memory: string(memory)}
		}
	}
	plain, rewritten, ends := runner(false), runner(true), map[string]int{}
	edges := []int32{0, 4, 8, -8, -16, 20_000, 20_000, 20_000, 2*pageSize - 8, 2*pageSize - 24, 2 * pageSize, -maxDistance, math.MinInt32}
	for i := range 10 * functions {
		name, a, b := fmt.Sprint(i%functions), edges[r.IntN(len(edges))], edges[r.IntN(len(edges))]
		want, got := plain(name, a, b), rewritten(name, a, b)
		require.Equal(t, []any{want.trap, want.results, true}, []any{got.trap, got.results, want.memory == got.memory}, "function %s of %d, %d", name, a, b)
		ends[want.trap]++
	}
	assert.Len(t, ends, 3, "some return, some reach too far, and some divide by zero")
	assert.Greater(t, ends[""], functions)
}

func TestAFrameIsCheckedOnce(t *testing.T) {
	m, err := Rewrite(testkit.Wat(t, `(module (memory 1) (func (param i32)
		(i64.store (i32.wrap_i64 (i64.add (i64.extend_i32_u (local.get 0)) (i64.const 16))) (i64.load offset=40 (local.get 0)))))`))
	require.NoError(t, err)
	const base = 1
	assert.Contains(t, string(m.Wasm), string([]byte{opLocalTee, base, opI32Load8U, 0, 47, opDrop, opLocalGet, base}))
	assert.Contains(t, string(m.Wasm), string([]byte{opLocalGet, base, 0x29, 3, 40, 0x37, 3, 16}))
}

// TestEffects has wazero confirm the table: some operands fit each instruction, and the worst do not trap it.
func TestEffects(t *testing.T) {
	// Zeros, and NaNs.
	operands := []string{"\x41\x00", "\x42\x00", "\x43\xff\xff\xff\xff", "\x44" + strings.Repeat("\xff", 8)}
	e := newEngine(t, wazero.NewRuntimeConfigInterpreter(), false)
	run := func(body string) (valid bool, err error) {
		wasm := raw(oneType, oneFunction, oneMemory, "\x07\x01\x01f\x00\x00", code("\x00"+body))
		m, err := e.instantiate(t.Context(), wasm)
		if err != nil {
			return false, nil //nolint:nilerr // that is the answer
		}
		_, err = m.ExportedFunction("f").Call(t.Context())
		return true, err
	}
	for op := opFirstAccess; op <= opLastNumeric; op++ {
		effect := effects[op]
		if !effect.plain || effect.takes == 0 {
			continue
		}
		first, end := operands, string([]byte{byte(op)})
		if effect.size > 0 {
			end += "\x00\x00"
		}
		if effect.gives {
			end += "\x1a"
		}
		if effect.takes == 1 {
			first = []string{""}
		}
		fits := func(a, b string) bool {
			valid, err := run(a + b + end)
			assert.NoError(t, err, "0x%02x", op)
			if valid && effect.size > 0 {
				for room, traps := range map[uint32]bool{effect.size: false, effect.size - 1: true} {
					_, err = run(a + b + end[:2] + string(*new(buffer).u32(pageSize - room)) + end[3:])
					assert.Equal(t, traps, err != nil, "the size of 0x%02x", op)
				}
			}
			return valid
		}
		assert.True(t, slices.ContainsFunc(first, func(a string) bool {
			return slices.ContainsFunc(operands, func(b string) bool { return fits(a, b) })
		}), "0x%02x", op)
	}
}

func TestTestsForZeroAfterComparisons(t *testing.T) {
	text := "(module (memory 1)"
	for _, kind := range []string{"i32", "i64", "f64"} {
		tests := strings.Fields("eq ne lt_s lt_u gt_s gt_u le_s le_u ge_s ge_u sub")
		if kind == "f64" {
			tests = []string{"eq", "lt", "ge"}
		}
		for _, test := range tests {
			for i, then := range []string{"i32.eqz", "i32.eqz i32.eqz", "i64.extend_i32_u i64.eqz i32.eqz", "i64.extend_i32_s i64.eqz"} {
				if test == "sub" && kind == "i64" {
					then = "i64.eqz " + then
				}
				for _, other := range []string{"-1", "0", "1"} {
					text += fmt.Sprintf(`(func (export "%s.%s %d %s") (param %[1]s) (result i32) local.get 0 %[1]s.const %[4]s %[1]s.%[2]s %[5]s)`, kind, test, i, other, then)
				}
			}
		}
	}
	wasm := testkit.Wat(t, text+")")
	for _, argument := range []uint64{0, 1, math.MaxUint64} { // which is also a NaN
		requireSame(t, wasm, argument)
	}
}
