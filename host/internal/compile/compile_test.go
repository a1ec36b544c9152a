package compile

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tetratelabs/wazero"

	"github.com/wasmworker/wasmworker/host/internal/rewrite"
	"github.com/wasmworker/wasmworker/internal/testkit"
)

func seven(t *testing.T) []byte {
	return testkit.Wat(t, `(module (func) (func (export "seven") (result i32) (i32.const 7)))`)
}

// run compiles and runs seven in a new engine, and says whether its code was cached.
func run(t *testing.T, dir string, child Func, wasm []byte) bool {
	e, err := NewEngine(dir, child, 1)
	require.NoError(t, err)
	defer func() { require.NoError(t, e.Close(t.Context())) }()
	_, err = e.NewHostModuleBuilder(rewrite.MeterModule).NewFunctionBuilder().WithFunc(func() int32 { return 100 }).
		Export(rewrite.MeterName).Instantiate(t.Context())
	require.NoError(t, err)
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256(wasm))
	_, code, cached := e.Recall(digest)
	if !cached {
		rewritten, err := rewrite.Rewrite(wasm)
		require.NoError(t, err)
		rewritten.Tiny = false
		code, err = e.Compile(t.Context(), digest, rewritten)
		require.NoError(t, err)
	}
	m, err := e.InstantiateModule(t.Context(), code, wazero.NewModuleConfig())
	require.NoError(t, err)
	results, err := m.ExportedFunction("seven").Call(t.Context())
	require.NoError(t, err)
	require.EqualValues(t, 7, uint32(results[0]))
	return cached
}

func files(t *testing.T, dir string) []string {
	found, err := filepath.Glob(filepath.Join(dir, "*", "*"))
	require.NoError(t, err)
	return found
}

func TestDamageIsRepaired(t *testing.T) {
	dir, wasm := t.TempDir(), seven(t)
	require.False(t, run(t, dir, nil, wasm))
	require.Len(t, files(t, dir), 2, "an entry and its seal")
	for _, file := range files(t, dir) {
		whole, err := os.ReadFile(file)
		require.NoError(t, err)
		damaged := [][]byte{nil, whole[:len(whole)/2]}
		// wazero's own checksum leaves out the header, with the offsets of the functions.
		for at := 0; at < len(whole); at += 1 + len(whole)/80 {
			flipped := []byte(string(whole))
			flipped[at] ^= 0x10
			damaged = append(damaged, flipped)
		}
		for _, content := range damaged {
			require.NoError(t, os.WriteFile(file, content, 0o600))
			require.False(t, run(t, dir, nil, wasm))
			require.True(t, run(t, dir, nil, wasm))
		}
		require.NoError(t, os.Remove(file))
		require.False(t, run(t, dir, nil, wasm))
	}
}

// wazero looks for another name on another kind of processor. It must not run the outline then.
func TestAnEntryUnderAnotherNameIsNoHit(t *testing.T) {
	dir, wasm := t.TempDir(), seven(t)
	rewritten, err := rewrite.Rewrite(wasm)
	require.NoError(t, err)
	c, err := openCache(dir)
	require.NoError(t, err)
	key := keyOf(fmt.Sprintf("sha256:%x", sha256.Sum256(wasm)))
	require.NoError(t, c.fill(key, rewritten, 1<<20, func(work string) error {
		return here(t.Context(), rewritten.Wasm, marked(rewritten.Outline, "elsewhere"), work)
	}))
	_, found := c.read(key)
	require.True(t, found)
	assert.False(t, run(t, dir, nil, wasm))
	assert.True(t, run(t, dir, nil, wasm))
}

func TestModulesWithOneOutlineKeepTheirOwnCode(t *testing.T) {
	dir := t.TempDir()
	e, err := NewEngine(dir, nil, 1)
	require.NoError(t, err)
	defer e.Close(t.Context())
	require.False(t, run(t, dir, nil, seven(t)))
	eight, err := rewrite.Rewrite(bytes.Replace(seven(t), []byte("\x41\x07"), []byte("\x41\x08"), 1))
	require.NoError(t, err)
	_, err = e.Compile(t.Context(), "sha256:8", eight)
	require.NoError(t, err)
	assert.True(t, run(t, dir, nil, seven(t)))
}

func TestOversizedCodeIsNotKept(t *testing.T) {
	dir := t.TempDir()
	c, err := openCache(dir)
	require.NoError(t, err)
	err = c.fill("key", nil, 10, func(work string) error { return here(t.Context(), seven(t), seven(t), work) })
	assert.ErrorContains(t, err, "of native code")
	assert.Empty(t, files(t, dir))
}

func TestPruneKeepsTheNewest(t *testing.T) {
	c := &cache{dir: t.TempDir()}
	for age, name := range []string{"new", "work-live/x", "middle", "old", "work-dead/x"} {
		file := filepath.Join(c.dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
		require.NoError(t, os.WriteFile(file, make([]byte, 10), 0o600))
		top, _, _ := strings.Cut(name, "/")
		require.NoError(t, os.Chtimes(filepath.Join(c.dir, top), time.Time{}, time.Now().Add(-time.Duration(age)*abandoned/2)))
	}
	c.prune(25)
	left, err := filepath.Glob(filepath.Join(c.dir, "*"))
	require.NoError(t, err)
	assert.Equal(t, []string{filepath.Join(c.dir, "middle"), filepath.Join(c.dir, "new"), filepath.Join(c.dir, "work-live")}, left)
}
