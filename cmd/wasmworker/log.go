package main

import (
	"io"
	"log/slog"
	"sync"
	"time"
)

func (c *cli) startLog() {
	options := &slog.HandlerOptions{Level: &c.level}
	if c.log = slog.New(slog.NewTextHandler(c.stderr, options)); c.json {
		c.log = slog.New(slog.NewJSONHandler(c.stderr, options))
	}
}

// A log line is written at once, unless floodLines have been within a floodSpan. The rest of that span's
// lines then share writes, since a system call for each costs more than a dead letter does.
const (
	floodLines = 32
	floodSpan  = 10 * time.Millisecond
)

// A logWriter takes whole lines, and writes whole lines.
type logWriter struct {
	to io.Writer

	mu    sync.Mutex
	held  []byte
	lines int // in this span
	span  *time.Timer
}

func newLogWriter(to io.Writer) *logWriter {
	w := &logWriter{to: to}
	w.span = time.AfterFunc(time.Hour, w.flush)
	return w
}

func (w *logWriter) Write(line []byte) (int, error) {
	const mostHeld = 32 << 10
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.lines++; w.lines == 1 {
		w.span.Reset(floodSpan)
	}
	if w.held = append(w.held, line...); w.lines <= floodLines || len(w.held) >= mostHeld {
		return len(line), w.write()
	}
	return len(line), nil
}

func (w *logWriter) write() (err error) {
	if len(w.held) > 0 {
		_, err = w.to.Write(w.held)
		w.held = w.held[:0]
	}
	return err
}

// flush ends the span.
func (w *logWriter) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lines = 0
	_ = w.write() // there is nowhere else to tell of it
}
