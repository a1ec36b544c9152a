package rewrite

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tetratelabs/wazero"

	"github.com/wasmworker/wasmworker/internal/testkit"
)

// raw assembles a module from sections, each an id followed by its content.
func raw(sections ...string) []byte {
	out := buffer(Header)
	for _, s := range sections {
		out.put(s[0]).name(s[1:])
	}
	return out
}

const (
	oneType     = "\x01\x01\x60\x00\x00"
	oneFunction = "\x03\x01\x00"
	oneTable    = "\x04\x01\x70\x00\x01"
	oneMemory   = "\x05\x01\x00\x01"
)

func code(body string) string { return "\x0a\x01" + string(*new(buffer).name(body + "\x0b")) }

func withBody(body string) []byte { return raw(oneType, oneFunction, oneTable, oneMemory, code(body)) }

func TestRefusals(t *testing.T) {
	for name, c := range map[string]struct {
		wasm []byte
		want string
	}{
		// Each of these indexes exists after the rewrite.
		"set the fuel":           {withBody("\x00\x41\x01\x24\x00"), "global 0"},
		"get the fuel":           {withBody("\x00\x23\x00\x1a"), "global 0"},
		"call the meter":         {withBody("\x00\x10\x01"), "function 1"},
		"refer to the meter":     {withBody("\x00\xd2\x01\x1a"), "function 1"},
		"call by an added type":  {withBody("\x00\x41\x00\x11\x01\x00"), "type 1"},
		"block of added type":    {withBody("\x00\x02\x01\x00\x0b"), "type 1"},
		"branch past the body":   {withBody("\x00\x0c\x01"), "label 1"},
		"table past the body":    {withBody("\x00\x41\x00\x0e\x00\x01"), "label 1"},
		"code after the end":     {withBody("\x00\x0b\x02\x40"), "longer than its contents"},
		"a local too far":        {withBody("\x00\x20\x00\x1a"), "local 0"},
		"function of added type": {raw(oneType, "\x03\x01\x01", code("\x00")), "type 1"},
		"export the fuel":        {raw("\x07\x01\x01x\x03\x00"), "global 0"},
		"export the meter":       {raw("\x07\x01\x01x\x00\x00"), "function 0"},
		"start with the meter":   {raw("\x08\x00"), "function 0"},
		"meter in a table":       {raw(oneTable, "\x09\x01\x00\x41\x00\x0b\x01\x00"), "function 0"},
		"meter in a global":      {raw("\x06\x01\x70\x00\xd2\x00\x0b"), "function 0"},
		"fuel as an offset":      {raw(oneMemory, "\x0b\x01\x00\x23\x00\x0b\x00"), "global 0"},
		"start is not declared":  {raw(oneType, oneFunction, "\x08\x00", code("\x00\xd2\x00\x1a")), "does not declare"},
		"import the meter":       {raw(oneType, "\x02\x01\x0fwasmworker:host\x05meter\x00\x00"), "are the host's"},
		"export a reserved name": {raw(oneMemory, "\x07\x01\x0fwasmworker:fuel\x02\x00"), "are the host's"},

		"tail call":      {withBody("\x00\x12\x00"), "tail calls"},
		"exception":      {withBody("\x00\x06\x40\x0b"), "exceptions"},
		"atomic":         {withBody("\x00\xfe\x03\x00"), "threads"},
		"shared memory":  {raw("\x05\x01\x03\x01\x01"), "threads"},
		"memory64":       {raw("\x05\x01\x04\x01"), "64-bit"},
		"relaxed SIMD":   {withBody("\x00\xfd\x80\x02"), "relaxed SIMD"},
		"unknown opcode": {withBody("\x00\xc5"), "0xc5"},

		"20 million locals":     {withBody("\x01\x80\xda\xc4\x09\x7f"), "20000000 locals"},
		"a count with no items": {raw("\x01\xff\xff\xff\xff\x0f"), "shorter than its contents"},
		"huge tables":           {raw("\x04\x02\x70\x00\x80\x80\x40\x70\x00\x01"), "1048577 table entries"},
		"a tall operand stack": {raw("\x01\x01\x60\x00\xe8\x07"+strings.Repeat("\x7f", 1000), oneFunction,
			code("\x00"+strings.Repeat("\x10\x00", 20_000))), "values in one function"},
		"deep nesting": {withBody("\x00" + strings.Repeat("\x02\x40", maxNesting+1)), "nested blocks"},
	} {
		_, err := Rewrite(c.wasm)
		assert.ErrorContains(t, err, c.want, name)
	}
}

func TestEveryCutIsRefusedOrWhole(t *testing.T) {
	wasm := withBody("\x00\x01")
	for size := range wasm {
		// A cut after the header, or after the types, leaves a whole module.
		_, err := Rewrite(wasm[:size])
		assert.Equal(t, size == len(Header) || size == len(raw(oneType)), err == nil, "%d bytes: %v", size, err)
	}
}

// TestWorkIsCharged runs modules whose work is known, and counts the calls of the meter. An ordinary
// loop must not be overcharged for the code before it either.
func TestWorkIsCharged(t *testing.T) {
	const portion = 10_000
	step := "(global.set $g (i32.add (global.get $g) (i32.const 1)))" // 4 instructions
	count := func(n int, body string) string {
		return fmt.Sprintf("(local.set $i (i32.const %d)) (loop $l %s (br_if $l (local.tee $i (i32.sub (local.get $i) (i32.const 1)))))", n, body)
	}
	for name, c := range map[string]struct {
		fields, body string
		least, most  int
	}{
		"straight code":    {"", strings.Repeat(step, 10_000), 40_000, 50_000},
		"a long loop body": {"", count(100, strings.Repeat(step, 1000)), 400_000, 500_000},
		"a short loop":     {"", strings.Repeat(step, 100) + count(100_000, ""), 500_000, 700_000},
		"skipped charges": {"", strings.Repeat(
			"(block (br_if 0 (i32.const 1))"+strings.Repeat(step, 130)+")"+strings.Repeat(step, 100), 100), 40_000, 100_000},
		"else":          {"", count(1000, "(if (i32.const 0) (then) (else "+strings.Repeat(step, 100)+"))"), 400_000, 500_000},
		"leaves":        {"(func $f " + strings.Repeat(step, 100) + " return)", count(1000, "(call $f)"), 400_000, 500_000},
		"early exits":   {"(func $f (loop " + strings.Repeat(step, 100) + " (br 1)))", count(1000, "(call $f)"), 400_000, 500_000},
		"before a loop": {"(func $f " + strings.Repeat(step, 100) + " (loop))", count(1000, "(call $f)"), 400_000, 500_000},
		"a table to a loop": {"", "(local.set $i (i32.const 1000)) (block (loop " + strings.Repeat(step, 100) +
			"(br_table 1 0 (local.tee $i (i32.sub (local.get $i) (i32.const 1))))))", 400_000, 500_000},
		"a loop with a parameter": {"", "i32.const 1000 loop (param i32) " + strings.Repeat(step, 100) +
			" i32.const 1 i32.sub local.tee $i local.get $i br_if 0 drop end", 400_000, 500_000},
		"a descent that traps": {"(func $f (param i32) " + strings.Repeat(step, 100) +
			"(call $f (i32.sub (local.get 0) (i32.div_u (local.get 0) (local.get 0)))))", "(call $f (i32.const 1000))", 400_000, 500_000},
		"one fill":    {"", "(memory.fill (i32.const 0) (i32.const 1) (i32.const 4000000))", 400_000, 600_000},
		"short fills": {"", count(4000, "(memory.fill (i32.const 0) (i32.const 1) (i32.const 1000))"), 500_000, 700_000},
	} {
		e := newEngine(t, wazero.NewRuntimeConfigInterpreter(), true)
		e.portion = portion
		m, err := e.instantiate(t.Context(), testkit.Wat(t,
			`(module (memory 64) (global $g (mut i32) (i32.const 0))`+c.fields+`(func (export "run") (local $i i32)`+c.body+`))`))
		require.NoError(t, err, name)
		_, err = m.ExportedFunction("run").Call(t.Context())
		assert.Equal(t, strings.HasSuffix(name, "traps"), err != nil, name)
		// A charge may overdraw a portion.
		assert.GreaterOrEqual(t, e.refuels*portion, c.least*9/10, name)
		assert.LessOrEqual(t, e.refuels*portion, c.most, name)
	}
}

func TestForwardJumpsAreThreaded(t *testing.T) {
	const jumps = 50
	body := "loop $top " + strings.Repeat("block ", jumps+1) + "local.get 0 br_table"
	for i := range jumps + 1 {
		body += fmt.Sprint(" ", i)
	}
	for i := range jumps {
		body += fmt.Sprintf(" end i32.const %d local.set 0 br $top", i+1)
	}
	e := newEngine(t, wazero.NewRuntimeConfigInterpreter(), true)
	e.portion = 0
	m, err := e.instantiate(t.Context(), testkit.Wat(t, `(module (func (export "run") (result i32) (local i32) `+body+` end end local.get 0))`))
	require.NoError(t, err)
	results, err := m.ExportedFunction("run").Call(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []uint64{jumps}, results)
	assert.Equal(t, 1, e.refuels, "only the return is charged")
}

// TestChunks compares bulk operations that span chunks, overlap, or do not fit.
func TestChunks(t *testing.T) {
	const size = 2 * pageSize
	r := rand.New(rand.NewPCG(3, 4))
	var data, elements strings.Builder
	for range size {
		data.WriteByte('a' + byte(r.IntN(26)))
	}
	for range 3 * chunk {
		elements.WriteString([]string{" $a", " $b"}[r.IntN(2)])
	}
	operation := func(name, operand string) string {
		return fmt.Sprintf(`(func (export %q) (param i32 i32 i32) (%s (local.get 0) %s (local.get 2)))`, name, name, operand)
	}
	names := []string{"memory.init 0", "memory.copy", "memory.fill", "table.init 0", "table.copy"}
	text := fmt.Sprintf(`(module (memory 2) (data %q) (table %d funcref) (elem func %s)
		(func $a (result i32) i32.const 1) (func $b (result i32) i32.const 2)
		(func (export "hash") (result i32) (local $i i32) (local $h i32)
			(loop (local.set $h (i32.add (i32.mul (local.get $h) (i32.const 31))
					(if (result i32) (ref.is_null (table.get 0 (local.get $i))) (then (i32.const 0)) (else (call_indirect (result i32) (local.get $i))))))
				(br_if 0 (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (table.size 0))))
			local.get $h)`, &data, size, &elements) + operation("table.fill 0", "(ref.func $b)")
	for _, name := range names {
		text += operation(name, "(local.get 1)")
	}
	names = append(names, "table.fill 0")
	wasm := testkit.Wat(t, text+")")

	plain, err := newEngine(t, wazero.NewRuntimeConfig(), false).instantiate(t.Context(), wasm)
	require.NoError(t, err)
	rewritten, err := newEngine(t, wazero.NewRuntimeConfig(), true).instantiate(t.Context(), wasm)
	require.NoError(t, err)
	edges := []uint32{0, 1, chunk - 1, chunk, chunk + 1, 2 * chunk, 3 * chunk, size - chunk - 1, size, size + 1, 1<<32 - chunk - 1, 1<<32 - 1}
	number := func() uint64 {
		return uint64([]uint32{edges[r.IntN(len(edges))], r.Uint32N(size / 2), r.Uint32N(size / 2)}[r.IntN(3)])
	}
	for range 1000 {
		name, args := names[r.IntN(len(names))], []uint64{number(), number(), number()}
		_, want := plain.ExportedFunction(name).Call(t.Context(), args...)
		_, got := rewritten.ExportedFunction(name).Call(t.Context(), args...)
		require.Equal(t, trapOf(want), trapOf(got), "%s %v", name, args)
		a, _ := plain.Memory().Read(0, size)
		b, _ := rewritten.Memory().Read(0, size)
		require.True(t, bytes.Equal(a, b), "%s %v", name, args)
		if strings.HasPrefix(name, "table") {
			want, _ := callExport(t.Context(), plain.ExportedFunction("hash"))
			got, err := callExport(t.Context(), rewritten.ExportedFunction("hash"))
			require.NoError(t, err)
			require.Equal(t, want, got, "%s %v", name, args)
		}
	}
}

func TestNames(t *testing.T) {
	m, err := Rewrite(testkit.Wat(t, `(module (import "a" "b" (func $imported)) (func $first) (func) (func $last))`))
	require.NoError(t, err)
	assert.Equal(t, []string{"imported", "first", "function 2", "last"}, m.Names.Of([]uint32{0, 1, 2, 3, 4, 5}))

	m, err = Rewrite(raw(oneType, oneFunction, code("\x00"), "\x00\x04name\x01\x03\x01\x00\x7f"))
	require.NoError(t, err, "a faulty name section is no reason to refuse")
	assert.Equal(t, []string{"function 0"}, m.Names.Of([]uint32{1}))
}
