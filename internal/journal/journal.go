// Package journal keeps the latest lines of a worker's log, for those who cannot read the host's.
package journal

import (
	"bytes"
	"encoding/json"
	"sync"
)

// How much is kept.
const (
	maxLines = 1000
	maxBytes = 256 << 10
)

// A Journal is the writer of a slog.JSONHandler: each Write is one line. Its zero value is empty.
// A writer never waits for a reader; a reader that falls behind misses lines.
type Journal struct {
	mu    sync.Mutex
	lines []json.RawMessage
	size  int
	end   int // how many lines there have been
}

func (j *Journal) Write(line []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	var room []byte
	for j.size += len(line); len(j.lines) >= maxLines || j.size > maxBytes && len(j.lines) > 0; j.lines = j.lines[1:] {
		room, j.lines[0] = j.lines[0], nil
		j.size -= len(room)
	}
	// In a flood the lines are much alike, and each fits where the oldest was.
	if cap(room) > 2*len(line) {
		room = nil
	}
	j.lines, j.end = append(j.lines, append(room[:0], line...)), j.end+1
	return len(line), nil
}

// Read returns the last lines, at most so many, after a position. It also returns the position after them.
func (j *Journal) Read(after, most int) (lines []json.RawMessage, end int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, line := range j.lines[len(j.lines)-min(j.end-after, most, len(j.lines)):] {
		lines = append(lines, bytes.Clone(line))
	}
	return lines, j.end
}
