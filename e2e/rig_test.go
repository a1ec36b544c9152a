package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/guests"
	"github.com/wasmworker/wasmworker/internal/testkit"
	"github.com/wasmworker/wasmworker/internal/testkit/program"
	"github.com/wasmworker/wasmworker/internal/testkit/rabbit"
)

var (
	built    program.Program
	node     *rabbit.Node
	vhosts   atomic.Int64
	needNode = sync.OnceValue(func() (err error) {
		node, err = rabbit.Start(context.Background(), rabbit.Options{Management: true, TLS: true})
		return err
	})
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "e2e-")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)
	if err := prepare(dir); err != nil {
		log.Panic(err)
	}
	m.Run()
	if node != nil {
		_ = node.Close()
	}
}

// prepare builds the binary and the modules, and compiles those once for all tests.
func prepare(dir string) (err error) {
	ctx := context.Background()
	if built, err = program.Build(ctx, dir); err != nil {
		return err
	}
	if err := program.BuildReactor(ctx, "./testdata/puppet", filepath.Join(dir, "puppet.wasm")); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "invoice.wasm"), guests.Invoice(), 0o600); err != nil {
		return err
	}
	return built.Run(ctx, "", "check", "puppet.wasm").Err()
}

// A site is a user's folder, with the modules in it and a broker of its own.
type site struct {
	*testing.T
	program.Program
	broker string
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{T: t, Program: built, broker: "embedded"}
	s.Dir = t.TempDir()
	s.shareCode(".wasmworker")
	for _, name := range []string{"puppet.wasm", "invoice.wasm"} {
		require.NoError(t, os.Symlink(filepath.Join(built.Dir, name), filepath.Join(s.Dir, name)))
	}
	return s
}

func (s *site) shareCode(dataDir string) {
	require.NoError(s, os.Mkdir(filepath.Join(s.Dir, dataDir), 0o700))
	require.NoError(s, os.Symlink(filepath.Join(built.Dir, ".wasmworker", "code"), filepath.Join(s.Dir, dataDir, "code")))
}

func newRabbitSite(t *testing.T) *site {
	s := newSite(t)
	rabbit.Require(t, needNode())
	var err error
	s.broker, err = node.AddVHost(t.Context(), fmt.Sprint("site", vhosts.Add(1)))
	require.NoError(t, err)
	s.Env = []string{"WASMWORKER_BROKER__URL=" + s.broker}
	return s
}

func onEachBroker(t *testing.T, test func(s *site)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { test(newSite(t)) })
	t.Run("rabbitmq", func(t *testing.T) { test(newRabbitSite(t)) })
}

func (s *site) write(name, text string) {
	require.NoError(s, os.WriteFile(s.path(name), []byte(text), 0o600))
}

// configure writes a config with the one worker "jobs", which runs the puppet.
func (s *site) configure(top string, settings ...string) {
	s.write("wasmworker.yaml", top+"\nworkers:\n  jobs:\n    module: puppet.wasm\n    output: done\n    "+strings.Join(settings, "\n    ")+"\n")
}

func (s *site) patience() context.Context {
	ctx, cancel := context.WithTimeout(s.Context(), testkit.Patience)
	s.Cleanup(cancel)
	return ctx
}

// try runs a command line, split at spaces.
func (s *site) try(stdin, line string) program.Result {
	return s.Program.Run(s.patience(), stdin, strings.Fields(line)...)
}

func (s *site) must(stdin, line string) program.Result {
	s.Helper()
	result := s.try(stdin, line)
	require.NoError(s, result.Err(), line)
	return result
}

// query runs a command with --json.
func (s *site) query(line string) []program.Line {
	s.Helper()
	return s.lines(s.must("", line+" --json").Stdout)
}

func (s *site) lines(text string) (lines []program.Line) {
	for line := range strings.Lines(text) {
		var parsed program.Line
		require.NoError(s, json.Unmarshal([]byte(line), &parsed), line)
		lines = append(lines, parsed)
	}
	return lines
}

func (s *site) peek(queue string) []program.Line {
	s.Helper()
	return s.query("queue peek --limit 5000 " + queue)
}

func column(lines []program.Line, name string) (values []any) {
	for _, line := range lines {
		values = append(values, line[name])
	}
	return values
}

// outputs returns what the puppet wrote for the messages that it acknowledged.
func (s *site) outputs() (outputs []program.Line) {
	for _, payload := range column(s.peek("done"), "payload") {
		outputs = append(outputs, s.lines(payload.(string))...)
	}
	return outputs
}

type host struct {
	*program.Host
	site *site
}

// start starts a host, and waits until its workers run.
func (s *site) start(args ...string) host {
	s.Helper()
	h := s.listen(args...)
	h.await("worker started")
	return h
}

func (h host) await(texts ...string) program.Line {
	h.site.Helper()
	line, err := h.Await(h.site.patience(), texts...)
	require.NoError(h.site, err)
	return line
}

func (h host) drain() program.Result {
	h.site.Helper()
	result := h.Stop(syscall.SIGTERM)
	require.NoError(h.site, result.Err())
	return result
}

func (h host) awaitMetric(name string, want float64) {
	h.site.Helper()
	testkit.Eventually(h.site, fmt.Sprint(name, " to be ", want), func() bool {
		values, err := h.Metrics(h.site.Context())
		return err == nil && values["queue_worker_"+name] == want
	})
}

func (h host) awaitReadiness(want int) (page string) {
	h.site.Helper()
	testkit.Eventually(h.site, fmt.Sprint("/readyz to answer ", want), func() bool {
		var status int
		status, page, _ = h.Get(h.site.Context(), "/readyz")
		return status == want
	})
	return page
}

// A gate is a server that holds handlers' calls until it is opened.
type gate struct {
	URL     string
	arrived chan string // the path of each call
	open    func()
}

func (s *site) gate() *gate {
	opened := make(chan struct{})
	g := &gate{arrived: make(chan string, 1000), open: sync.OnceFunc(func() { close(opened) })}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		g.arrived <- r.URL.Path
		select {
		case <-opened:
		case <-r.Context().Done():
		}
	}))
	s.Cleanup(server.Close)
	s.Cleanup(g.open)
	g.URL = server.URL
	return g
}

func (g *gate) allow() string { return "allow: {http: ['" + g.URL + "']}" }

func (g *gate) message(path string) string { return `{"Call":"` + g.URL + path + `"}` + "\n" }
