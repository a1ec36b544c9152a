package rewrite

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tetratelabs/wazero"

	"github.com/wasmworker/wasmworker/internal/testkit"
)

const everything = `(module
	(type $pair (func (param i32) (result i32 i32)))
	(memory 1 2) (table $t 4 8 funcref) (global $g (mut i32) (i32.const 1)) (global $r (mut funcref) (ref.func $a))
	(elem (i32.const 0) $a $b) (elem $e funcref (ref.func $a)) (data (i32.const 8) "abc") (data $d "def") (start $a)
	(func $a (global.set $r (ref.func $b)) (drop (table.grow $t (ref.null func) (i32.const 1))))
	(func $b (export "b") (local $pc i32)
		block loop block block local.get $pc br_table 0 1 1 end i32.const 1 local.set $pc br 1 end call $a end end)
	(func (export "c") (local i64)
		(memory.init $d (i32.const 0) (i32.const 0) (global.get $g)) (data.drop $d)
		(memory.copy (i32.const 1) (i32.const 0) (global.get $g)) (memory.fill (i32.const 1) (i32.const 0) (i32.const 9))
		(table.init $t $e (i32.const 0) (i32.const 0) (i32.const 1)) (table.copy (i32.const 1) (i32.const 0) (i32.const 1))
		(call_indirect (i32.const 0)) (drop (memory.grow (i32.const 1)))
		(v128.store8_lane 1 (i32.const 0) (v128.load (i32.const 0)))
		i32.const 3 loop (type $pair) i32.const 1 i32.sub global.get $g br_if 0 i32.const 0 end
		if (param i32) drop else drop return end))`

// FuzzRewrite checks three things of any input: the rewriter does not panic; what it writes is valid
// exactly if the input is; and what it writes can be stopped.
func FuzzRewrite(f *testing.F) {
	f.Add(testkit.Wat(f, everything))
	for seed := range uint64(4) {
		f.Add(randomProgram(f, seed, 300))
	}
	f.Fuzz(func(t *testing.T, wasm []byte) {
		m, err := Rewrite(wasm)
		if err != nil {
			return
		}
		m.Names.Of([]uint32{0, 1, 2, 3})
		if m.Memory > 16*pageSize {
			return
		}
		config := wazero.NewRuntimeConfigInterpreter().WithMemoryLimitPages(16)
		plain, rewritten := newEngine(t, config, false), newEngine(t, config, true)
		_, want := plain.compile(withoutCustomSections(wasm))
		code, got := rewritten.compile(wasm)
		if (want == nil) != (got == nil) {
			require.Equal(t, valid(t, wasm), got == nil, "plain: %v; rewritten: %v", want, got)
		}
		if got != nil {
			return
		}

		rewritten.patience, rewritten.portion = 20, 1000
		instance, err := rewritten.instantiate(context.Background(), wasm)
		if err != nil {
			return
		}
		for name, definition := range code.ExportedFunctions() {
			if _, _, imported := definition.Import(); !imported && len(definition.ParamTypes()) == 0 {
				rewritten.refuels = 0
				_, _ = instance.ExportedFunction(name).Call(context.Background()) // The fuzzer reports a hang.
			}
		}
	})
}

// withoutCustomSections keeps from wazero the names, whose counts it allocates unchecked.
func withoutCustomSections(wasm []byte) []byte {
	kept := []byte(Header)
	for r := within(wasm[len(Header):]); len(r.rest) > 0; {
		from := r.rest
		id := r.byte()
		if r.take(r.u32()); id != secCustom {
			kept = append(kept, r.since(from)...)
		}
	}
	return kept
}

// valid asks wabt, since wazero is wrong about some odd encodings, which the rewriter does not keep.
func valid(t *testing.T, wasm []byte) bool {
	file := filepath.Join(t.TempDir(), "module.wasm")
	require.NoError(t, os.WriteFile(file, withoutCustomSections(wasm), 0o600))
	return exec.CommandContext(t.Context(), testkit.Tool(t, "wasm-validate"), file).Run() == nil
}
