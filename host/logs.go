package host

import (
	"bytes"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/wasmworker/wasmworker/abi"
)

const (
	maxLogLine       = 4 << 10
	maxLogsOfMessage = 1000
	logsPerSecond    = 1000 // of a module
	logBurst         = 5000
)

// logs is where a module's lines go.
type logs struct {
	logger  *slog.Logger
	rate    *rate.Limiter
	dropped atomic.Int64 // since the last notice
	notices *rate.Limiter
}

// A logCount is how many lines a run has logged, and how many it was not allowed to.
type logCount struct{ lines, dropped int }

func newLogs(logger *slog.Logger) *logs {
	if logger == nil {
		logger = slog.New(slog.DiscardHandler)
	}
	return &logs{
		logger:  logger,
		rate:    rate.NewLimiter(logsPerSecond, logBurst),
		notices: rate.NewLimiter(rate.Every(time.Second), 1),
	}
}

var logLevels = [...]slog.Level{
	abi.LevelDebug: slog.LevelDebug, abi.LevelInfo: slog.LevelInfo, abi.LevelWarn: slog.LevelWarn, abi.LevelError: slog.LevelError,
}

func (in *instance) log(a []uint64) int32 {
	in.logLine(logLevels[min(a[0], uint64(abi.LevelError))], in.Bytes(a[1], a[2]))
	return 0
}

func (in *instance) logLine(level slog.Level, line []byte, attrs ...slog.Attr) {
	l := in.module.logs
	if !l.logger.Enabled(in.ctx, level) {
		return
	}
	if in.logged.lines >= maxLogsOfMessage || !l.rate.Allow() {
		in.logged.dropped++
		return
	}
	in.logged.lines++
	in.emit(level, strings.TrimRight(printable(in.module.secrets.head(line, maxLogLine)), " \n"), attrs...)
}

func (in *instance) emit(level slog.Level, text string, attrs ...slog.Attr) {
	if in.message != nil {
		attrs = append([]slog.Attr{slog.String("message_id", in.message.ID)}, attrs...)
	}
	in.module.logs.logger.LogAttrs(in.ctx, level, text, attrs...)
}

// flushLogs logs the lines that have no end yet, and owns up to those that were dropped.
func (in *instance) flushLogs() {
	if in.console != nil {
		in.endLine(stdout)
		in.endLine(stderr)
	}
	if l := in.module.logs; in.logged.dropped > 0 {
		if l.dropped.Add(int64(in.logged.dropped)); l.notices.Allow() {
			in.emit(slog.LevelWarn, "the handler logs too much, and lines were dropped", slog.Int64("dropped", l.dropped.Swap(0)))
		}
	}
}

const (
	stdout = 1
	stderr = 2
)

var streamAttrs = [...]slog.Attr{stdout: slog.String("stream", "stdout"), stderr: slog.String("stream", "stderr")}

// A console is what is kept of a run's standard streams.
type console struct {
	lines [stderr + 1][]byte // the line that each is in the middle of

	// A panic's message comes first on stderr and a program's last words come last, so both ends are kept.
	start, end []byte
	total      int
}

// Write is WASI's.
func (in *instance) Write(stream int, p []byte) {
	if stream == stdout && in.module.code.command {
		in.appendOutput(p)
		return
	}
	if in.console == nil {
		in.console = new(console)
	}
	margin := in.module.secrets.margin
	if stream == stderr {
		in.console.keep(p, maxDescription+margin)
	}
	for line := &in.console.lines[stream]; len(p) > 0; {
		part, rest, ended := bytes.Cut(p, []byte{'\n'})
		*line = append(*line, part[:min(len(part), maxLogLine+margin-len(*line))]...)
		if p = rest; ended {
			in.endLine(stream)
			in.Check()
		}
	}
}

func (in *instance) endLine(stream int) {
	if line := in.console.lines[stream]; len(line) > 0 {
		in.console.lines[stream] = line[:0]
		in.logLine(slog.LevelInfo, line, streamAttrs[stream])
	}
}

// keep adds to the first n bytes, and to at least the last n.
func (c *console) keep(p []byte, n int) {
	c.total += len(p)
	c.start = append(c.start, p[:min(len(p), n-len(c.start))]...)
	if c.end = append(c.end, p[max(len(p)-n, 0):]...); len(c.end) > 2*n {
		c.end = append(c.end[:0], c.end[len(c.end)-n:]...)
	}
}

// excerpt returns stderr, or both ends of it, as a description.
func (c *console) excerpt(s secrets) string {
	const gap = "\n[...]\n"
	const half = (maxDescription - len(gap)) / 2
	text := s.head(c.start, maxDescription)
	if c.total > maxDescription {
		text = s.head(c.start, half) + gap + s.cut(c.end, len(c.end)-half, len(c.end))
	}
	return strings.TrimSpace(printable(text))
}
