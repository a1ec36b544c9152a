// Package program builds the wasmworker binary and drives it as a user would, for tests and benchmarks.
package program

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/wasmworker/wasmworker/internal/testkit"
)

// Program is the binary, and the folder that it runs in.
type Program struct {
	Binary string
	Dir    string
	Env    []string // added to the environment
}

// Build builds the binary into dir.
func Build(ctx context.Context, dir string) (Program, error) {
	p := Program{Binary: filepath.Join(dir, "wasmworker"), Dir: dir}
	return p, goBuild(ctx, nil, "-o", p.Binary, "./cmd/wasmworker")
}

// BuildReactor builds a package of the repository, such as ./guests/invoice, as a module.
func BuildReactor(ctx context.Context, pkg, out string) error {
	return goBuild(ctx, []string{"GOOS=wasip1", "GOARCH=wasm"}, "-trimpath", "-buildmode=c-shared", "-o", out, pkg)
}

func goBuild(ctx context.Context, env []string, args ...string) error {
	cmd := exec.CommandContext(ctx, "go", append([]string{"build", "-buildvcs=false"}, args...)...)
	cmd.Dir, cmd.Env = testkit.Path(), append(os.Environ(), env...)
	if said, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w: %s", err, said)
	}
	return nil
}

// Command returns a command that has not started. No host of its takes a fixed port.
func (p Program) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.Binary, args...)
	cmd.Dir, cmd.Env = p.Dir, slices.Concat(os.Environ(), []string{"WASMWORKER_HTTP__LISTEN=127.0.0.1:0"}, p.Env)
	dieWithParent(cmd)
	return cmd
}

// Result is how a command ended.
type Result struct {
	Status         int
	Stdout, Stderr string
}

// Run runs a command to its end. A failure to start it has the status -1.
func (p Program) Run(ctx context.Context, stdin string, args ...string) Result {
	var stdout, stderr bytes.Buffer
	cmd := p.Command(ctx, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return Result{Status: -1, Stderr: err.Error()}
	}
	return Result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// Err returns nil for the status 0.
func (r Result) Err() error {
	if r.Status == 0 {
		return nil
	}
	return fmt.Errorf("exit status %d: %s", r.Status, r.Stderr)
}

// A Line is one line of JSON output or of the log.
type Line map[string]any

// Host is a running `wasmworker run`.
type Host struct {
	*os.Process
	URL string // of its HTTP pages

	mu      sync.Mutex
	log     []string      // the latest lines
	dropped int           // how many came before those
	changed chan struct{} // closed at the next line; nil while nobody waits for one
	ended   chan struct{}
	result  Result
}

const keptLines = 20_000

// Start runs `wasmworker run --json` with more arguments, and returns once it listens.
func (p Program) Start(ctx context.Context, args ...string) (*Host, error) {
	var stdout bytes.Buffer
	cmd := p.Command(context.WithoutCancel(ctx), append([]string{"run", "--json"}, args...)...)
	cmd.Stdout = &stdout
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	h := &Host{Process: cmd.Process, ended: make(chan struct{})}
	go func() {
		defer close(h.ended)
		h.readLog(stderr)
		_ = cmd.Wait() // the status says it
		h.result = Result{cmd.ProcessState.ExitCode(), stdout.String(), h.Log()}
	}()
	listening, err := h.Await(ctx, `"msg":"listening"`)
	if err != nil {
		h.Stop(os.Kill)
		return nil, err
	}
	h.URL, _ = listening["address"].(string)
	return h, nil
}

func (h *Host) readLog(stderr io.Reader) {
	lines := bufio.NewScanner(stderr)
	lines.Buffer(make([]byte, 64<<10), 16<<20)
	for lines.Scan() {
		h.mu.Lock()
		if h.log = append(h.log, lines.Text()); len(h.log) > 2*keptLines {
			h.log, h.dropped = slices.Clone(h.log[keptLines:]), h.dropped+keptLines
		}
		if h.changed != nil {
			close(h.changed)
			h.changed = nil
		}
		h.mu.Unlock()
	}
}

// Log returns the latest lines of the log.
func (h *Host) Log() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return strings.Join(h.log, "\n")
}

// Await returns the first line of the log that holds each of the texts, as soon as there is one.
func (h *Host) Await(ctx context.Context, texts ...string) (Line, error) {
	for seen, over := 0, false; ; {
		h.mu.Lock()
		if h.changed == nil {
			h.changed = make(chan struct{})
		}
		fresh, changed := h.log[max(seen-h.dropped, 0):], h.changed
		seen = h.dropped + len(h.log)
		h.mu.Unlock()
		for _, text := range fresh {
			if !slices.ContainsFunc(texts, func(want string) bool { return !strings.Contains(text, want) }) {
				var line Line
				return line, json.Unmarshal([]byte(text), &line)
			}
		}
		if over {
			return nil, fmt.Errorf("no line with %q in the log:\n%s", texts, h.Log())
		}
		select {
		case <-changed:
		case <-h.ended:
			over = true
		case <-ctx.Done():
			over = true
		}
	}
}

// Ended is closed when the process has ended.
func (h *Host) Ended() <-chan struct{} { return h.ended }

// Stop sends a signal, and waits for the end.
func (h *Host) Stop(signal os.Signal) Result {
	_ = h.Signal(signal) // it may have ended by itself
	<-h.ended
	return h.result
}

// Get fetches one of the host's pages.
func (h *Host) Get(ctx context.Context, path string) (status int, body string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, h.URL+path, nil)
	if err != nil {
		return 0, "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

// Metrics returns the value of each metric, summed over its labels.
func (h *Host) Metrics(ctx context.Context) (map[string]float64, error) {
	status, page, err := h.Get(ctx, "/metrics")
	if err == nil && status != http.StatusOK {
		err = errors.New(page)
	}
	values := map[string]float64{}
	for line := range strings.Lines(page) {
		if end := strings.IndexAny(line, "{ "); end > 0 && line[0] != '#' {
			value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			values[line[:end]] += value
		}
	}
	return values, err
}
