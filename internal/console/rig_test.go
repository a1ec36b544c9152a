package console_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/internal/testkit"
	"github.com/wasmworker/wasmworker/internal/testkit/program"
)

const operatorToken = "the-operators-token-for-tests"

const config = `
http: {token: ` + operatorToken + `}
workers:
  jobs: {module: puppet.wasm, owner: billing}
  mail: {module: puppet.wasm, output: sent, on_crash: dead_letter}
  shared: {module: managed, dlq: errors}
  shipped: {module: managed}
`

// A rig is one host and one browser, which the flows share. Each flow keeps to a worker of its own.
type rig struct {
	program.Program
	host    *program.Host
	browser *rod.Browser
}

func newRig(t *testing.T) *rig {
	chromium := testkit.Tool(t, "chromium")
	built, err := program.Build(t.Context(), t.TempDir())
	require.NoError(t, err)
	r := &rig{Program: built}
	require.NoError(t, program.BuildReactor(t.Context(), "./testdata/puppet", filepath.Join(r.Dir, "puppet.wasm")))
	r.write(t, "wasmworker.yaml", []byte(config))
	r.host, err = r.Start(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { r.host.Stop(os.Kill) })

	// Chromium as root does not start with its sandbox. No name resolves, so all traffic stays on loopback.
	starter := launcher.New().Bin(chromium).Leakless(false).NoSandbox(os.Geteuid() == 0).
		Set("disable-gpu").Set("disable-quic").Set("disable-component-update").Set("no-proxy-server").
		Set("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	control, err := starter.Launch()
	require.NoError(t, err)
	t.Cleanup(starter.Cleanup)
	t.Cleanup(starter.Kill)
	r.browser = rod.New().ControlURL(control)
	require.NoError(t, r.browser.Connect())
	_, err = r.host.Await(t.Context(), "worker started", "mail")
	require.NoError(t, err)
	return r
}

func (r *rig) write(t *testing.T, name string, content []byte) string {
	name = filepath.Join(r.Dir, name)
	require.NoError(t, os.WriteFile(name, content, 0o600))
	return name
}

// A tab is a page that fails its test on any error in the browser's console.
type tab struct {
	*testing.T
	*rig
	page *rod.Page
}

// open opens an address. Expected names the complaints that the flow provokes on purpose.
func (r *rig) open(t *testing.T, address string, expected ...string) tab {
	page, err := r.browser.Page(proto.TargetCreateTarget{})
	require.NoError(t, err)
	complain := func(text string) {
		for _, part := range expected {
			if strings.Contains(text, part) {
				return
			}
		}
		t.Errorf("the browser complained: %s", text)
	}
	ctx, stop := context.WithCancel(context.Background())
	var listening sync.WaitGroup
	listening.Go(page.Context(ctx).EachEvent(
		func(e *proto.LogEntryAdded) { // violations of the policy and failed requests
			if e.Entry.Level == proto.LogLogEntryLevelError {
				complain(e.Entry.Text + " " + e.Entry.URL)
			}
		},
		func(e *proto.RuntimeExceptionThrown) {
			complain(e.ExceptionDetails.Text + " " + e.ExceptionDetails.Exception.Description)
		},
	))
	t.Cleanup(func() {
		stop()
		listening.Wait()
		assert.NoError(t, page.Close())
	})
	require.NoError(t, page.Navigate(address))
	return tab{t, r, page}
}

// signedIn follows a link with the operator's token, and goes on to a view.
func (r *rig) signedIn(t *testing.T, view string, expected ...string) tab {
	b := r.open(t, r.host.URL+"/#token="+operatorToken, expected...)
	b.see("h1", "Overview")
	b.visit(view)
	return b
}

func (b tab) visit(view string) { b.eval(`view => { location.hash = view }`, view) }

func (b tab) eval(function string, args ...any) string {
	b.Helper()
	result, err := b.page.Timeout(testkit.Patience).Eval(function, args...)
	require.NoError(b, err)
	return result.Value.String()
}

const findShown = `(selector, text) => [...document.querySelectorAll(selector)]
	.find(e => e.checkVisibility() && !e.disabled && e.textContent.includes(text)) ?? null`

// see waits for a visible, enabled element with a text in it.
func (b tab) see(selector, text string) *rod.Element {
	b.Helper()
	element, err := b.page.Timeout(testkit.Patience).ElementByJS(rod.Eval(findShown, selector, text))
	if err != nil {
		b.Fatalf("no %s with %q: %v; the page says:\n%s", selector, text, err, b.eval(`() => document.body.innerText`))
	}
	return element
}

// click waits until nothing is loading, since what arrives could move the element from under the mouse.
func (b tab) click(selector, text string) {
	b.Helper()
	b.see(selector, text)
	b.awaitCount(".loading:not([hidden], [hidden] *)", 0)
	require.NoError(b, b.see(selector, text).Click(proto.InputMouseButtonLeft, 1))
}

// confirm presses a dialog's button, and waits for the note of its success.
func (b tab) confirm(verb, note string) {
	b.Helper()
	b.eval(`() => document.querySelector(".toasts").replaceChildren()`)
	b.click("dialog footer button", verb)
	b.see(".toast", note)
	b.awaitCount("dialog", 0)
}

func (b tab) enter(selector, text string) {
	b.Helper()
	element := b.see(selector, "")
	require.NoError(b, element.SelectAllText())
	require.NoError(b, element.Input(text))
}

func (b tab) awaitCount(selector string, want int) {
	b.Helper()
	err := b.page.Timeout(testkit.Patience).Wait(rod.Eval(`(selector, n) => document.querySelectorAll(selector).length === n`, selector, want))
	if err != nil {
		b.Fatalf("not %d of %s: %v; the page says:\n%s", want, selector, err, b.eval(`() => document.body.innerText`))
	}
}

// command runs the binary with --json, to set a scene or to see what the page has really done.
func (b tab) command(stdin, line string) (lines []program.Line) {
	b.Helper()
	result := b.Program.Run(b.Context(), stdin, strings.Fields(line+" --json")...)
	require.NoError(b, result.Err(), line)
	for text := range strings.Lines(result.Stdout) {
		var parsed program.Line
		require.NoError(b, json.Unmarshal([]byte(text), &parsed), text)
		lines = append(lines, parsed)
	}
	return lines
}

func (b tab) status(worker string) program.Line { return b.command("", "status "+worker)[0] }
