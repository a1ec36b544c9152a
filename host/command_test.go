package host

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/host/internal/wasi"
)

func output(t *testing.T, m *Module, payload string) string {
	t.Helper()
	result := handle(t, m, payload)
	require.Equal(t, abi.Ack, result.Verdict, result.Description)
	return string(result.Output)
}

func TestCommand(t *testing.T) {
	m := load(t, program(t), Settings{
		Name: "report", Args: []string{"-v", "two words"}, Memory: 32 << 20,
		Env:     map[string]string{"MODE": "test", "WASMWORKER_QUEUE": "forged"},
		Secrets: map[string]string{"TOKEN": "s3cr3t-value"},
	})
	assert.Equal(t, "command", m.Info().Kind)
	assert.Contains(t, m.Info().Imports, "wasi_snapshot_preview1.fd_write")

	t.Run("stdin to stdout", func(t *testing.T) {
		large := strings.Repeat("0123456789", 100_000)
		assert.Equal(t, large, output(t, m, "echo "+large))
	})
	t.Run("each run is the first", func(t *testing.T) {
		assert.Equal(t, "1", output(t, m, "count"))
		assert.Equal(t, "1", output(t, m, "count"))
		assert.NotEqual(t, output(t, m, "random"), output(t, m, "random"))
	})
	t.Run("clocks are real", func(t *testing.T) {
		before := time.Now().Unix()
		seen, _ := strconv.ParseInt(output(t, m, "now"), 10, 64)
		assert.True(t, before <= seen && seen <= time.Now().Unix())
		slept, _ := strconv.Atoi(output(t, m, "sleep"))
		assert.GreaterOrEqual(t, slept, 20)
	})
	t.Run("arguments and environment", func(t *testing.T) {
		assert.Equal(t, "report\n-v\ntwo words", output(t, m, "args"))
		result, err := m.Handle(t.Context(), &abi.Message{
			Payload: []byte("env"), ID: "id", CorrelationID: "c", TraceID: "t", Queue: "q", Exchange: "x",
			RoutingKey: "k", ContentType: "text/plain", Attempt: 3,
			Headers: []abi.Field{{Name: "session-id", Value: "a\x00MODE=b"}, {Name: "Session=Id", Value: "second"}},
		})
		require.NoError(t, err)
		assert.ElementsMatch(t, []string{
			"WASMWORKER_MESSAGE_ID=id", "WASMWORKER_CORRELATION_ID=c", "WASMWORKER_TRACE_ID=t", "WASMWORKER_QUEUE=q",
			"WASMWORKER_EXCHANGE=x", "WASMWORKER_ROUTING_KEY=k", "WASMWORKER_CONTENT_TYPE=text/plain", "WASMWORKER_ATTEMPT=3",
			"WASMWORKER_HEADER_SESSION_ID=a\ufffdMODE=b", "MODE=test", "TOKEN=s3cr3t-value",
		}, strings.Split(string(result.Output), "\n"))
		assert.NotContains(t, output(t, m, "env"), "SESSION")
	})
	t.Run("exit statuses", func(t *testing.T) {
		for status, want := range map[string]abi.Result{
			"0":  {Verdict: abi.Ack, Description: "last words", Output: []byte("partial")},
			"75": {Verdict: abi.Retry, Description: "last words"},
			"65": {Verdict: abi.DeadLetter, Reason: abi.ReasonRejected, Description: "last words"},
			"1":  {Verdict: abi.Crash, Reason: abi.ReasonExit, Description: "last words\nit exited with status 1"},
		} {
			got := handle(t, m, "exit "+status)
			assert.Equal(t, want, abi.Result{Verdict: got.Verdict, Reason: got.Reason, Description: got.Description, Output: got.Output})
		}
	})
	t.Run("panic", func(t *testing.T) {
		result := handle(t, m, "panic bad token s3cr3t-value")
		assert.Equal(t, abi.ReasonExit, result.Reason)
		assert.True(t, strings.HasPrefix(result.Description, "panic: bad token ***\n"), result.Description)
		assert.Contains(t, result.Stack, "runtime.exit")
	})
	t.Run("out of memory", func(t *testing.T) {
		result := handle(t, m, "hoard")
		assert.Equal(t, abi.ReasonMemoryLimit, result.Reason)
		assert.LessOrEqual(t, result.Memory, int64(32<<20))
		assert.Equal(t, "1", output(t, m, "count"))
	})
	t.Run("no files unless granted", func(t *testing.T) {
		assert.Contains(t, output(t, m, "ls /"), "error: ")
	})
}

func TestFiles(t *testing.T) {
	outside := t.TempDir()
	inside := filepath.Join(outside, "inside")
	require.NoError(t, os.MkdirAll(filepath.Join(inside, "many"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(outside, "private"), []byte("private"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(inside, "note"), []byte("hello"), 0o600))
	require.NoError(t, os.Symlink("note", filepath.Join(inside, "within")))
	require.NoError(t, os.Symlink("../private", filepath.Join(inside, "relative")))
	require.NoError(t, os.Symlink(outside, filepath.Join(inside, "absolute")))
	for i := range 600 {
		require.NoError(t, os.WriteFile(filepath.Join(inside, "many", "file-"+strconv.Itoa(i)), nil, 0o600))
	}
	m := load(t, program(t), Settings{Files: map[string]string{"/data": inside}})

	assert.Equal(t, "hello", output(t, m, "cat /data/note"))
	assert.Equal(t, "hello", output(t, m, "cat /data/within"))
	assert.Equal(t, "llo", output(t, m, "tail /data/note"))
	assert.Equal(t, "Labsolute dmany -note Lrelative Lwithin", output(t, m, "ls /data"))
	assert.Len(t, strings.Fields(output(t, m, "ls /data/many")), 600)
	assert.Contains(t, output(t, m, "cat /data/missing"), "No such file")
	for _, escape := range []string{"cat /data/relative", "cat /data/absolute/private", "ls /data/absolute"} {
		assert.Contains(t, output(t, m, escape), "Capabilities insufficient", escape)
	}
	for _, change := range []string{"write /data/note", "write /data/new", "update /data/note", "remove /data/note"} {
		assert.Contains(t, output(t, m, change), "Read-only file system", change)
	}
	for range 2 {
		assert.Equal(t, strconv.Itoa(wasi.MaxOpen), output(t, m, "leak /data/note"))
	}

	_, err := m.runtime.Load(t.Context(), program(t), Settings{Files: map[string]string{"/data": filepath.Join(inside, "note")}})
	assert.ErrorContains(t, err, "files: /data needs a folder")
}
