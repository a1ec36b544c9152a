package rewrite

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/wasmworker/wasmworker/internal/testkit"
)

// spectest is the module that the suite's scripts import from.
const spectest = `(module
	(global (export "global_i32") i32 (i32.const 666)) (global (export "global_i64") i64 (i64.const 666))
	(global (export "global_f32") f32 (f32.const 666.6)) (global (export "global_f64") f64 (f64.const 666.6))
	(table (export "table") 10 20 funcref) (memory (export "memory") 1 2)
	(func (export "print")) (func (export "print_i32") (param i32)) (func (export "print_i64") (param i64))
	(func (export "print_f32") (param f32)) (func (export "print_f64") (param f64))
	(func (export "print_i32_f32") (param i32 f32)) (func (export "print_f64_f64") (param f64 f64)))`

// A command is a step of a script, as wast2json writes it.
type command struct {
	Type, Name, As, Filename string
	ModuleType               string `json:"module_type"`
	Line                     int
	Expected                 []value
	Action                   struct {
		Type, Module, Field string
		Args                []value
	}
}

type value struct {
	Type  string
	Lane  string `json:"lane_type"`
	Value any
}

// bits returns a value as wazero takes it. It fails for a pattern, such as any NaN.
func (v value) bits() ([]uint64, bool) {
	lanes, isVector := v.Value.([]any)
	if !isVector {
		lanes = []any{v.Value}
	}
	words := make([]uint64, min(len(lanes), 2))
	for i, lane := range lanes {
		n, err := strconv.ParseUint(fmt.Sprint(lane), 10, 64)
		switch {
		case lane == "null":
		case err != nil:
			return nil, false
		case isVector:
			at := i * 128 / len(lanes)
			words[at/64] |= n << (at % 64)
		case v.Type == "externref", v.Type == "funcref":
			words[0] = n + 1
		default:
			words[0] = n
		}
	}
	return words, true
}

func bitsOf(values []value) (all []uint64, exact bool) {
	for _, v := range values {
		words, ok := v.bits()
		if !ok {
			return nil, false
		}
		all = append(all, words...)
	}
	return all, true
}

// A script is the state of one file of the suite on one engine.
type script struct {
	*engine
	dir               string
	named, registered map[string]api.Module // the last module has the name ""
}

// An outcome is what a command did.
type outcome struct {
	Failed  bool
	Trap    string
	Results []uint64
}

func (s *script) do(t *testing.T, c command) outcome {
	ctx := experimental.WithImportResolver(context.Background(), func(name string) api.Module { return s.registered[name] })
	switch {
	case c.Type == "register":
		s.registered[c.As] = s.named[c.Name]
		return outcome{}
	case c.Filename != "":
		wasm, err := os.ReadFile(filepath.Join(s.dir, c.Filename))
		require.NoError(t, err)
		if c.Type == "assert_invalid" || c.Type == "assert_malformed" {
			_, err = s.compile(wasm)
			return outcome{Failed: err != nil}
		}
		m, err := s.instantiate(ctx, wasm)
		if c.Type == "module" {
			require.NoError(t, err, "line %d, rewritten: %v", c.Line, s.rewrites)
			s.named[""], s.named[c.Name] = m, m
		}
		return outcome{Failed: err != nil}
	case c.Action.Type == "get":
		return outcome{Results: []uint64{s.named[c.Action.Module].ExportedGlobal(c.Action.Field).Get()}}
	}
	args, _ := bitsOf(c.Action.Args)
	results, err := callExport(ctx, s.named[c.Action.Module].ExportedFunction(c.Action.Field), args...)
	return outcome{err != nil, trapOf(err), results}
}

// meets says whether an outcome is what the command asserts. Which NaN is right, it leaves open.
func (o outcome) meets(c command) bool {
	if c.Type == "assert_return" {
		want, exact := bitsOf(c.Expected)
		return !o.Failed && (!exact || slices.Equal(want, o.Results))
	}
	return o.Failed == strings.HasPrefix(c.Type, "assert_")
}

// TestOfficialSuite runs the WebAssembly 2.0 test suite twice, plain and rewritten. Whatever plain
// wazero gets right must come out the same, bit for bit, and no invalid module may be accepted.
func TestOfficialSuite(t *testing.T) {
	tarball := os.Getenv("WASMWORKER_SPEC_SUITE")
	if tarball == "" {
		testkit.Skip(t, "WASMWORKER_SPEC_SUITE does not name a tarball of the WebAssembly 2.0 test suite")
	}
	dir, wast2json, imports := t.TempDir(), testkit.Tool(t, "wast2json"), testkit.Wat(t, spectest)
	said, err := exec.CommandContext(t.Context(), "tar", "-xf", tarball, "-C", dir).CombinedOutput()
	require.NoError(t, err, "%s", said)

	var files, passed, wazeroFails int
	require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".wast" {
			return err
		}
		files++
		t.Run(filepath.Base(path), func(t *testing.T) {
			out := t.TempDir()
			commands := convert(t, wast2json, path, out)
			start := func(rewrites bool) *script {
				s := &script{newEngine(t, wazero.NewRuntimeConfig(), rewrites), out, map[string]api.Module{}, map[string]api.Module{}}
				s.registered["spectest"], err = s.instantiate(t.Context(), imports)
				require.NoError(t, err)
				return s
			}
			plain, rewritten := start(false), start(true)
			for _, c := range commands {
				if c.ModuleType == "text" {
					continue // It tests a parser of the text format.
				}
				want, got := plain.do(t, c), rewritten.do(t, c)
				switch {
				case want.meets(c):
					passed++
					assert.Equal(t, want, got, "line %d: %s", c.Line, c.Type)
				case c.Type == "assert_invalid", c.Type == "assert_malformed":
					assert.True(t, got.Failed, "line %d: %s", c.Line, c.Type)
					fallthrough
				default:
					wazeroFails++
					t.Logf("plain wazero fails line %d: %s", c.Line, c.Type)
				}
			}
		})
		return nil
	}))
	t.Logf("%d files; plain wazero passes %d commands and fails %d", files, passed, wazeroFails)
	assert.Greater(t, passed, 100*wazeroFails, "the harness is broken, or this is another suite")
}

func convert(t *testing.T, wast2json, path, dir string) []command {
	index := filepath.Join(dir, "script.json")
	said, err := exec.CommandContext(t.Context(), wast2json, "-o", index, path).CombinedOutput()
	require.NoError(t, err, "%s", said)
	text, err := os.ReadFile(index)
	require.NoError(t, err)
	var script struct{ Commands []command }
	require.NoError(t, json.Unmarshal(text, &script))
	return script.Commands
}
