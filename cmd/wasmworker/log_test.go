package main

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

type writes struct {
	mu  sync.Mutex
	all []string
}

func (w *writes) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.all = append(w.all, string(p))
	return len(p), nil
}

func (w *writes) since() (all []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	all, w.all = w.all, nil
	return all
}

func TestOnlyAFloodOfLogLinesIsHeldBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out writes
		w := newLogWriter(&out)
		for range 2 {
			for range floodLines {
				fmt.Fprintln(w, "quiet")
				assert.Equal(t, []string{"quiet\n"}, out.since())
			}
			const line, lines = "one of very many\n", 10_000
			for range lines {
				fmt.Fprint(w, line)
			}
			time.Sleep(floodSpan) // by the test's own clock
			synctest.Wait()
			flood := out.since()
			assert.Equal(t, strings.Repeat(line, lines), strings.Join(flood, ""))
			assert.Less(t, len(flood), 10)
			for _, write := range flood {
				assert.Zero(t, len(write)%len(line))
			}
		}
	})
}
