package host

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/internal/testkit"
)

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

// onLog makes a logger by which a handler signals to a test.
func onLog(signal func()) *slog.Logger {
	return slog.New(slog.NewTextHandler(writerFunc(func([]byte) { signal() }), nil))
}

// logged loads testdata/calls.wat, and returns a function that makes a call and returns its log.
func logged(t *testing.T, settings Settings) func(call) (string, abi.Result) {
	var log bytes.Buffer
	settings.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}}))
	m := load(t, fixture(t, "calls.wat"), settings)
	return func(c call) (string, abi.Result) {
		log.Reset()
		result := handle(t, m, c.payload())
		return log.String(), result
	}
}

func TestLogs(t *testing.T) {
	run := logged(t, Settings{})
	for want, c := range map[string]call{
		"":                                   {function: callLog, long: 0, first: "debug is off"},
		"level=WARN msg=hi message_id=m-1\n": {function: callLog, long: 2, first: "hi\n"},
		"level=ERROR msg=\"a\\nb\" message_id=m-1\n":                              {function: callLog, long: 99, first: "a\nb"},
		"level=INFO msg=" + strings.Repeat("x", maxLogLine) + " message_id=m-1\n": {function: callLog, long: 1, first: strings.Repeat("x", 1<<20)},
		"level=INFO msg=one message_id=m-1 stream=stdout\nlevel=INFO msg=two message_id=m-1 stream=stdout\n": {
			function: callStream, long: stdout, first: "o", second: "ne\r\n\ntwo",
		},
	} {
		got, _ := run(c)
		assert.Equal(t, want, got)
	}
}

func TestLogFlood(t *testing.T) {
	run := logged(t, Settings{})
	flood := call{function: callLog, long: 1, first: "again", times: 3000}
	log, _ := run(flood)
	assert.Equal(t, maxLogsOfMessage, strings.Count(log, "again"))
	assert.Contains(t, log, "dropped=2000")

	// Messages that each keep to their own limit still meet the module's.
	flood.times = maxLogsOfMessage
	for i := 0; strings.Count(log, "again") == maxLogsOfMessage; i++ {
		require.Less(t, i, 100)
		log, _ = run(flood)
	}
}

func TestStderrKeepsBothEnds(t *testing.T) {
	run := logged(t, Settings{})
	_, result := run(call{function: callStream, long: stderr, first: "panic: first\n" + strings.Repeat("frame\n", 100_000), second: "last\n", trap: true})
	assert.Regexp(t, `(?s)^panic: first\n.*\n\[\.\.\.\]\n.*\nlast\nit trapped: unreachable$`, result.Description)
	assert.LessOrEqual(t, len(result.Description), maxDescription+100)
}

func TestSecretsAreMasked(t *testing.T) {
	const token, key = `Z9/Z8"Z7 Z6`, "BEGIN\nZ1Z2Z3Z4Z5\nZ5Z4Z3Z2Z1\nEND"
	run := logged(t, Settings{Secrets: map[string]string{"TOKEN": token, "KEY": key, "EMPTY": ""}})
	pad := func(n int) string { return strings.Repeat(".", n) }
	for i, c := range []call{
		{function: callLog, long: 1, first: "a " + token + " b"},
		{function: callLog, long: 1, first: `Z9%2FZ8%22Z7+Z6 Z9/Z8\"Z7 Z6`},
		{function: callLog, long: 1, first: pad(maxLogLine-4) + token},
		{function: callExplain, first: pad(maxReason-4) + token, second: pad(maxDescription-4) + token, verdict: abi.Retry},
		{function: callStream, long: stdout, first: token[:4], second: token[4:]},
		{function: callStream, long: stdout, first: key},
		{function: callStream, long: stderr, first: pad(maxLogLine-4) + token, trap: true},
		{function: callStream, long: stderr, first: strings.Repeat(token, 1000), second: "..", trap: true},
	} {
		log, result := run(c)
		said := log + result.Reason + result.Description
		assert.NotContains(t, said, "Z", "case %d", i)
		assert.Contains(t, said, mask, "case %d", i)
	}

	named := testkit.Wat(t, `(module (func $in_hunter2 (export "_start") unreachable))`)
	assert.Equal(t, "in_***", handle(t, load(t, named, Settings{Secrets: map[string]string{"P": "hunter2"}}), "").Stack)
}

func TestNoCutShowsPartOfASecret(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.StringMatching(`[AB]{1,6}`), 2, 2).Draw(t, "secrets")
		parts := rapid.SliceOf(rapid.SampledFrom(append([]string{"x", "yy"}, values...))).Draw(t, "parts")
		text := []byte(strings.Join(parts, ""))
		from := rapid.IntRange(0, len(text)).Draw(t, "from")
		to := rapid.IntRange(from, len(text)).Draw(t, "to")
		got := newSecrets(map[string]string{"1": values[0], "2": values[1]}).cut(text, from, to)
		require.False(t, strings.ContainsAny(got, "AB"), got)
		require.True(t, strings.HasPrefix(strings.NewReplacer("A", "", "B", "").Replace(string(text[from:to])), strings.ReplaceAll(got, "*", "")))
	})
}
