package wasi

import (
	"encoding/binary"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
)

var errEnded = errors.New("the process ended the call")

type process struct {
	*System
	memory []byte
	slept  []time.Duration
	checks int
}

func (p *process) Bytes(offset, length uint64) []byte {
	if offset+length > uint64(len(p.memory)) {
		panic(errEnded)
	}
	return p.memory[offset : offset+length : offset+length]
}

func (p *process) Check()                { p.checks++ }
func (p *process) Sleep(d time.Duration) { p.slept = append(p.slept, d) }
func (p *process) Write(int, []byte)     {}
func (p *process) Exit(uint32)           { panic(errEnded) }
func (p *process) Environ() []string     { return []string{"A=b"} }

func (p *process) call(name string, a ...uint64) Errno { return Functions[name].Call(p.System, a) }

// open opens a path in a folder, and returns the descriptor.
func (p *process) open(folder uint64, path string) (uint64, Errno) {
	errno := p.call("path_open", folder, followLinks, 100, uint64(copy(p.memory[100:], path)), 0, 0, 0, 0, 0)
	return uint64(binary.LittleEndian.Uint32(p.memory)), errno
}

const mounted = 3

// mount returns a folder with "f", "d/" and "out", a link to its parent, which has the file "private".
func mount(t testing.TB) (*Mount, string) {
	parent := t.TempDir()
	dir := filepath.Join(parent, "inside")
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "d"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "f"), []byte("content"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(parent, "private"), []byte("PRIVATE"), 0o600))
	require.NoError(t, os.Symlink("..", filepath.Join(dir, "out")))
	m, err := NewMount("/data", dir)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, m.Close()) })
	return m, dir
}

func newProcess(t testing.TB, memory int, mounts ...*Mount) *process {
	p := &process{memory: make([]byte, memory)}
	p.System = New(p, []string{"name"}, mounts)
	t.Cleanup(p.Close)
	return p
}

func TestSignaturesAreWazeros(t *testing.T) {
	runtime := wazero.NewRuntimeWithConfig(t.Context(), wazero.NewRuntimeConfigInterpreter())
	defer runtime.Close(t.Context())
	reference, err := wasi_snapshot_preview1.NewBuilder(runtime).Compile(t.Context())
	require.NoError(t, err)
	want, got := map[string]string{}, map[string]string{}
	for name, f := range reference.ExportedFunctions() {
		want[name] = ""
		for _, param := range f.ParamTypes() {
			want[name] += map[api.ValueType]string{api.ValueTypeI32: "i", api.ValueTypeI64: "I"}[param]
		}
		assert.Equal(t, name == ExitName, len(f.ResultTypes()) == 0, name)
	}
	for name, f := range Functions {
		got[name] = f.Params
	}
	assert.Equal(t, want, got)
}

// TestNoPathLeavesAMount gives paths as they are, which a guest's own library would have cleaned.
func TestNoPathLeavesAMount(t *testing.T) {
	m, dir := mount(t)
	p := newProcess(t, 8192, m)
	sub, errno := p.open(mounted, "d")
	require.Equal(t, success, errno)
	_, errno = p.open(sub, "../f")
	assert.Equal(t, success, errno)

	for folder, paths := range map[uint64][]string{
		mounted: {"..", "../private", "d/../../private", "out/private", "out/", "../inside/f", filepath.Join(dir, "f")},
		sub:     {"../..", "../out/private"},
	} {
		for _, path := range paths {
			_, errno := p.open(folder, path)
			assert.Equal(t, errNotCapable, errno, path)
			assert.Equal(t, errNotCapable, p.call("path_filestat_get", folder, followLinks, 100, uint64(len(path)), 0), path)
		}
	}
	_, errno = p.open(mounted, strings.Repeat("d/../", 1000))
	assert.Equal(t, errNameTooLong, errno)
}

func TestRestoreClosesFilesAndTurnsTheClockBack(t *testing.T) {
	m, _ := mount(t)
	p := newProcess(t, 1024, m)
	state := p.Save()
	defer state.Close()
	fd, _ := p.open(mounted, "f")
	file := p.descriptor(fd).file
	require.Equal(t, success, p.call("fd_renumber", fd, 0))
	p.uptime += time.Hour

	p.Restore(state)
	assert.ErrorIs(t, file.Close(), os.ErrClosed)
	assert.Equal(t, state.descriptors, p.descriptors)
	assert.Equal(t, state.uptime, p.monotonic())
}

func TestPoll(t *testing.T) {
	p := newProcess(t, 1024)
	subscribe := func(i int, kind byte, subject uint32, timeout uint64, flags byte) {
		b := p.memory[i*subscriptionSize:]
		b[0], b[8], b[40] = byte(i+1), kind, flags
		binary.LittleEndian.PutUint32(b[16:], subject)
		binary.LittleEndian.PutUint64(b[24:], timeout)
	}
	ready := func(count uint64) (users []byte) {
		require.Equal(t, success, p.call("poll_oneoff", 0, 500, count, 1000))
		for i := range int(p.memory[1000]) {
			users = append(users, p.memory[500+i*eventSize])
		}
		return users
	}
	subscribe(0, eventClock, 1, 1<<64-1, 0)
	subscribe(1, eventClock, clockReal, uint64(time.Now().Add(time.Hour).UnixNano()), absoluteTime)
	assert.Equal(t, []byte{2}, ready(2))
	require.Len(t, p.slept, 1)
	assert.InDelta(t, time.Hour, p.slept[0], float64(time.Minute))

	subscribe(2, 1, 0, 0, 0)
	assert.Equal(t, []byte{3}, ready(3), "stdin is ready")
	assert.Len(t, p.slept, 1)
	assert.Equal(t, errInvalid, p.call("poll_oneoff", 0, 0, maxSubscriptions+1, 0))
}

func TestLongCallsCheckTheTime(t *testing.T) {
	const size = 20 * Chunk
	p := newProcess(t, size+100)
	p.Stdin = make([]byte, size)
	for name, fd := range map[string]uint64{"fd_write": 1, "fd_read": 0} {
		binary.LittleEndian.PutUint64(p.memory, size<<32|100)
		p.checks = 0
		require.Equal(t, success, p.call(name, fd, 0, 1, 8))
		assert.EqualValues(t, size, binary.LittleEndian.Uint32(p.memory[8:]))
		assert.Equal(t, 19, p.checks, name)
	}
	p.checks = 0
	p.call("random_get", 0, size)
	assert.Equal(t, 19, p.checks)
}

// FuzzCalls makes any calls on any memory. None may panic but through the process, open a file
// outside the mount, or change one inside.
func FuzzCalls(f *testing.F) {
	names := slices.Sorted(maps.Keys(Functions))
	random := rand.NewChaCha8([32]byte{})
	for range 200 {
		script := make([]byte, 400)
		_, _ = random.Read(script)
		f.Add([]byte("\x20\x00\x00\x00\x10\x00\x00\x00f../private\x00out/private"), script)
	}
	m, dir := mount(f)
	f.Fuzz(func(t *testing.T, memory, script []byte) {
		p := newProcess(t, 256, m)
		p.open(mounted, "f")
		copy(p.memory, memory)
		for ; len(script) >= 10; script = script[10:] {
			function := Functions[names[int(script[0])%len(names)]]
			args := make([]uint64, len(function.Params))
			for i := range args {
				// Most are small, as descriptors and flags are, and some are at the top of their range.
				b := uint64(script[1+i])
				if args[i] = []uint64{b / 4 % 6, b / 4 % 6, b / 4, -(b/4 + 1)}[b%4]; function.Params[i] == 'i' {
					args[i] = uint64(uint32(args[i]))
				}
			}
			func() {
				defer func() {
					if r := recover(); r != nil && r != any(errEnded) {
						panic(r)
					}
				}()
				function.Call(p.System, args)
			}()
		}
		for _, d := range p.descriptors {
			if d.file != nil {
				require.Equal(t, "f", filepath.Base(d.file.Name()))
			}
		}
		content, err := os.ReadFile(filepath.Join(dir, "f"))
		require.NoError(t, err)
		require.Equal(t, "content", string(content))
	})
}
