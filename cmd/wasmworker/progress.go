package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
)

// A progress is a bar on a terminal, and elsewhere a line now and then.
type progress struct {
	terminal bool
	shown    string
	shownAt  time.Time
}

func newProgress() *progress { return &progress{terminal: term.IsTerminal(int(os.Stderr.Fd()))} }

func (p *progress) show(done, total int64, more string) {
	const width = 30
	line := fmt.Sprintf("[%-*s] %d/%d %s", width, strings.Repeat("#", int(min(done, total)*width/total)), done, total, more)
	switch {
	case line == p.shown:
	case p.terminal:
		fmt.Fprint(os.Stderr, "\r", line)
		p.shown = line
	case done >= total || time.Since(p.shownAt) > time.Second:
		fmt.Fprintln(os.Stderr, line)
		p.shown, p.shownAt = line, time.Now()
	}
}

func (p *progress) end() {
	if p.terminal && p.shown != "" {
		fmt.Fprintln(os.Stderr)
	}
}
