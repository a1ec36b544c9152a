package sdk_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/internal/scaffold"
	"github.com/wasmworker/wasmworker/internal/scaffold/scaffoldtest"
	"github.com/wasmworker/wasmworker/internal/testkit"
)

// A project is one that `wasmworker new` wrote.
type project struct {
	scaffold.Language
	dir string
}

func (p project) build(t *testing.T, source string) []byte {
	t.Helper()
	wasm, err := scaffoldtest.Build(t.Context(), p.Language, p.dir, source)
	require.NoError(t, err)
	return wasm
}

// Each language's page makes a project, and the rest reuse it for its warm caches.
func TestLanguages(t *testing.T) {
	t.Parallel()
	for _, l := range scaffold.Languages {
		t.Run(l.Name, func(t *testing.T) {
			t.Parallel()
			testkit.Tool(t, "make")
			testkit.Tool(t, l.Compiler)
			p := project{l, follow(t, l.Name, t.TempDir())}
			t.Run("conformance", p.conforms)
			t.Run("orders", p.pricesOrders)
			switch l.Name {
			case "go":
				t.Run("runtime", p.goRuntime)
			case "js":
				t.Run("platform", p.jsPlatform)
			}
		})
	}
}

func (p project) conforms(t *testing.T) {
	p.build(t, scaffoldtest.Example(p.Language, "conformance"))
	require.Contains(t, mustShell(t, p.dir, "conformance handler.wasm"), "checks passed")

	// The same handler has a unit test that tries the SDK's fakes. Those of Go are tested in place.
	switch p.Name {
	case "go":
		return
	case "c":
		mustShell(t, p.dir, fmt.Sprintf("cp %q test.c", testkit.Path("sdk", "c", "examples", "conformance_test.c")))
	case "js", "assemblyscript":
		mustShell(t, p.dir, fmt.Sprintf("cp -p %q handler.test.js", testkit.Path("sdk", "js", "examples", "conformance.test.js")))
	}
	mustShell(t, p.dir, "make test")
}

func (p project) pricesOrders(t *testing.T) {
	wasm := p.build(t, scaffoldtest.Example(p.Language, "orders"))
	sample, err := os.ReadFile(testkit.Path("guests", "orders", "sample.json"))
	require.NoError(t, err)
	_, priced, _ := invoke(t, p.dir, string(sample))
	require.Equal(t, report{Verdict: "ack", Output: `{"order":"ord-2026-004217","units":92,"totalCents":81727}`}, priced)
	_, refused, _ := invoke(t, p.dir, strings.Replace(string(sample), `"quantity":40`, `"quantity":0`, 1))
	require.Equal(t, report{Verdict: "dead_letter", Reason: "BadQuantity", Description: "BOX-AR-100 has a quantity below 1"}, refused)

	if p.Name == "rust" || p.Name == "c" || p.Name == "assemblyscript" { // the others have JSON of their own
		readsJSON(t, wasm)
	}
}

func (p project) goRuntime(t *testing.T) {
	p.build(t, testkit.Path("sdk", "testdata", "runtime.go"))
	require.NotContains(t, mustShell(t, p.dir, "go list -deps ."), "net/http")
	for _, name := range []string{`"rand"`, `"crypto"`, `"map"`, `"select"`} {
		first, second, _ := invoke(t, p.dir, name)
		require.NotEqual(t, first.Output, second.Output, name)
	}
	_, got, _ := invoke(t, p.dir, `"goroutines"`)
	require.Equal(t, "[1,2,3]", got.Output, got.Description)
	_, _, log := invoke(t, p.dir, `"log"`)
	require.Contains(t, log, `"level":"WARN","msg":"two words a=1 g.level=\"b c\""`)
	require.Contains(t, log, `"level":"INFO","msg":"plain"`)
	_, got, _ = invoke(t, p.dir, `"panic"`)
	require.Regexp(t, `^panic: runtime error: index out of range .*main\.go:\d+`, got.Description)
	require.Contains(t, got.Stack, "main.init")
}

func (p project) jsPlatform(t *testing.T) {
	p.build(t, testkit.Path("sdk", "testdata", "platform.ts"))
	for name, want := range map[string]string{
		"prepared":         "ack top-level await",
		"random":           "ack [false,true]",
		"timers":           `ack ["job","timer",true]`,
		"caughtLater":      "ack handled",
		"forgotten":        "crash TrapError: forgotten await\n    at forgotten",
		"forgottenVerdict": "dead_letter Late",
		"never":            "crash TrapError: the handler waits for a promise that nothing will settle",
		"timerThrows":      "crash TrapSyntaxError",
		"recursion":        "crash ",
		"text":             "ack [\"€𝄞\ufffd\",{\"read\":1,\"written\":1},\"a\ufffd\"]",
		"fatal":            "crash TrapTypeError: the bytes are not UTF-8",
		"url":              "ack https://example.com/x/b?q=a%20b",
		"form":             `ack ["POST","application/x-www-form-urlencoded;charset=UTF-8","a=b+c"]`,
		"aborted":          "crash Trapenough",
		"clone":            "ack 5",
	} {
		_, got, _ := invoke(t, p.dir, `"`+name+`"`)
		said := got.Verdict + " " + got.Reason + got.Description + got.Output
		require.Equal(t, want, said[:min(len(want), len(said))], "%s: %s", name, said)
	}
	_, _, log := invoke(t, p.dir, `"log"`)
	require.Contains(t, log, `it has 5% {\"a\":\"1\",\"b\":[2]} null`)
	require.NotContains(t, mustShell(t, p.dir, "wasmworker check handler.wasm --json"), `"reset":"initialise"`)

	p.build(t, testkit.Path("sdk", "testdata", "keys.ts"))
	first, second, _ := invoke(t, p.dir, "1")
	require.NotEqual(t, first.Output, second.Output)

	p.build(t, testkit.Path("sdk", "testdata", "broken.ts"))
	said, err := shell(t, p.dir, "wasmworker check handler.wasm")
	require.Error(t, err)
	require.Contains(t, said, "the setting is missing")
}
