package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/testkit"
)

const markup = `<img src=x onerror=alert(1)><b id=made>`

func TestInChromium(t *testing.T) {
	r := newRig(t)
	t.Run("login", r.login)
	t.Run("overview and logs", r.overviewAndLogs)
	t.Run("pause, send, peek and resume", r.pauseAndPeek)
	t.Run("deploy and rollback", r.deployAndRollBack)
	t.Run("dead letters", r.deadLetters)
	t.Run("letters with one id", r.twins)
	t.Run("a shared dead-letter queue", r.strangers)
	t.Run("tenant", r.tenant)
	t.Run("another origin", r.anotherOrigin)
	t.Run("layout of JSON", r.layOut)
	t.Run("faults", r.faults)
	t.Run("host gone", r.hostGone)
}

func (r *rig) login(t *testing.T) {
	b := r.open(t, r.host.URL+"/#/queues", "401")
	b.enter("[name=token]", "wrong")
	b.click("button", "Sign in")
	b.see("[role=alert]", "The token is wrong")
	b.enter("[name=token]", operatorToken)
	require.NoError(t, b.page.Keyboard.Type(input.Enter))
	b.see("td a", "jobs.dlq")

	require.NoError(t, b.page.Reload())
	b.see("h1", "Queues")
	require.NoError(t, b.page.Keyboard.Type('g', 'c'))
	b.see("h1", "Connections")
	b.awaitCount(".loading, .state.warning", 0)
	b.click("[aria-label='Sign out']", "")
	b.see("h1", "Sign in")
	assert.Equal(t, "0", b.eval(`() => sessionStorage.length`))

	b.visit("#token=" + operatorToken)
	b.see("h1", "Overview")
	assert.NotContains(t, b.eval(`() => location.href + document.cookie + JSON.stringify(localStorage)`), operatorToken)
}

func (r *rig) overviewAndLogs(t *testing.T) {
	b := r.signedIn(t, "#/")
	b.see("tr", "shippedno module")
	b.see("tr", "jobsbillingrunning")
	b.command(strings.Repeat("{}\n", 20), "send jobs --lines")
	b.see(".stat", "Acknowledged20")
	b.awaitCount(".chart .teal .line", 1) // latency is drawn only where runs were counted
	b.enter("[type=search]", "jo")
	b.awaitCount("tbody tr", 1)
	b.click("td a", "jobs")
	b.click(".tabs a", "Settings")
	b.see(".facts div", "retry.max5")
	b.click(".tabs a", "Logs")
	b.see(".log-line", "running")
	b.command(`{"Do":"drop","Say":"`+markup+`"}`, "send jobs")
	b.see(".log-line", markup)
	b.awaitCount("main img, #made", 0)

	// A headless tab is always in sight, so the test says when it is not.
	const setHidden = `hidden => {
		const real = fetch, asked = []
		window.fetch = (url, options) => (asked.push(url.split("?")[0]), real(url, options))
		Object.defineProperty(document, "hidden", {value: hidden, configurable: true})
		document.dispatchEvent(new Event("visibilitychange"))
		window.fetch = real
		return asked.join()
	}`
	var ended proto.NetworkLoadingFailed
	awaitEnd := b.page.Timeout(testkit.Patience).WaitEvent(&ended)
	assert.Equal(t, "api/v1/workers,api/v1/logs", b.eval(setHidden, false))
	assert.Empty(t, b.eval(setHidden, true))
	awaitEnd()
	assert.True(t, ended.Canceled, "a hidden tab gives up its connections")
	b.command(`{"Do":"drop","Say":"while hidden"}`, "send jobs")
	b.eval(setHidden, false)
	b.see(".log-line", "while hidden")
	assert.Equal(t, "1", b.eval(`() => document.querySelector(".log").textContent.split("onerror").length - 1`), "a line is shown once")
}

func (r *rig) pauseAndPeek(t *testing.T) {
	b := r.signedIn(t, "#/workers/jobs", "400")
	b.click("button", "Pause")
	b.confirm("Pause", "Paused jobs")
	b.see(".heading .badge", "paused")
	assert.Equal(t, "paused", b.status("jobs")["state"])

	body := `{"Say":"` + markup + `","N":12345678901234567890123}`
	b.click(".heading a", "jobs")
	b.see("h2", "Messages")
	b.click("button", "Send a message")
	b.enter("[name=body]", body)
	b.click("dialog summary", "Properties")
	b.enter("[name=headers]", "note="+markup)
	b.enter("[name=delay]", "soon")
	b.click("dialog footer button", "Send")
	b.see("dialog [role=alert]", "delay:")
	b.enter("[name=delay]", "0s")
	b.confirm("Send", "confirmed 1 message")
	assert.Equal(t, body, b.command("", "queue peek jobs")[0]["payload"])

	b.click("button", "Peek")
	b.click(".row summary", markup)
	b.see(".payload", `"N": 12345678901234567890123`)
	b.click(".part summary", "header")
	b.see("dd", markup)
	b.awaitCount("main img, #made", 0)

	b.visit("#/workers/jobs")
	b.see(".stat", "Backlog1")
	b.click("button", "Resume")
	b.see(".stat", "Backlog0")
	assert.Equal(t, "running", b.status("jobs")["state"])
}

// module writes a handler that gives one verdict.
func (b tab) module(verdict int) string {
	text := fmt.Sprintf(`(module (memory (export "memory") 1) (func (export "wasmworker_handle_v1") (param i32) (result i32) i32.const %d))`, verdict)
	return b.write(b.T, fmt.Sprint(verdict, ".wasm"), testkit.Wat(b, text))
}

func (r *rig) deployAndRollBack(t *testing.T) {
	b := r.signedIn(t, "#/workers/shipped/versions", "400")
	b.see(".state", "Nothing deployed yet")
	choose := func(file string) { require.NoError(t, b.see("[name=module]", "").SetFiles([]string{file})) }
	b.click("button", "Deploy a module")
	choose(b.write(t, "text.wasm", []byte("not a module")))
	b.click("dialog footer button", "Deploy")
	b.see("dialog [role=alert]", "")
	choose(b.module(1))
	b.confirm("Deploy", "Deployed")
	first := b.status("shipped")["module"]

	b.click("button", "Deploy a module")
	choose(b.module(4))
	b.enter("[name=canary]", "25")
	b.confirm("Deploy", "Started a canary")
	b.see("[aria-label=Canary]", "takes 25%")
	b.click("button", "End the canary")
	b.confirm("End the canary", "Ended the canary")
	assert.Nil(t, b.status("shipped")["canary"])

	b.click("button", "Deploy a module")
	choose(b.module(4))
	b.confirm("Deploy", "Deployed")
	b.awaitCount("tbody tr", 4)
	assert.NotEqual(t, first, b.status("shipped")["module"])
	b.click("td button", "Roll back")
	b.confirm("Roll back", "Rolled back")
	assert.Equal(t, first, b.status("shipped")["module"])
}

func (r *rig) tenant(t *testing.T) {
	b := r.open(t, r.host.URL, "401")
	token := b.command("", "tenant create acme")[0]["token"].(string)
	b.command("", "worker apply --tenant acme "+b.write(t, "acme.yaml", []byte("workers: {orders: {module: managed}}")))
	b.command("", "deploy acme/orders "+b.module(3))
	b.visit("#token=" + token)
	b.see(".who", "Tenant acme")
	b.click("td a", "orders")
	b.click("button", "Send a message")
	b.enter("[name=body]", "{}")
	b.confirm("Send", "confirmed 1 message")
	b.see(".tabs .tally", "1")
	for view, text := range map[string]string{"": "orders", "queues": "orders.dlq", "dead-letters": "orders", "usage": "module_size"} {
		b.visit("#/" + view)
		b.see("nav [aria-current][href^='#/"+view+"']", "")
		b.see("main", text)
		assert.NotRegexp(t, "jobs|mail|shipped|Connections", b.eval(`() => document.body.innerText`))
	}
	b.visit("#/workers/jobs")
	b.see(".state", "There is no such worker")

	b.command("", "tenant token acme --revoke all")
	b.see("[role=alert]", "revoked")
}

func (r *rig) anotherOrigin(t *testing.T) {
	signedIn := r.signedIn(t, "#/workers/jobs/settings")
	signedIn.see("dt", "timeout")
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html><h1>Elsewhere</h1>") }))
	defer other.Close()
	b := r.open(t, other.URL, "401", "CORS", "ERR_", "frame-ancestors")
	b.see("h1", "Elsewhere")
	const post = `(url, options) => fetch(url, {method: "POST", ...options}).then(r => r.type, () => "refused")`
	pause := r.host.URL + "/api/v1/workers/jobs/pause"
	b.eval(post, pause, map[string]any{"mode": "no-cors", "credentials": "include"})
	assert.Equal(t, "refused", b.eval(post, pause, map[string]any{"headers": map[string]string{"Authorization": "Bearer " + operatorToken}}))
	assert.Equal(t, "running", b.status("jobs")["state"])

	var failure proto.NetworkLoadingFailed
	failed := b.page.Timeout(testkit.Patience).WaitEvent(&failure)
	b.eval(`url => { document.body.append(Object.assign(document.createElement("iframe"), {src: url})) }`, r.host.URL)
	failed()
	assert.Equal(t, "net::ERR_BLOCKED_BY_RESPONSE", failure.ErrorText, "the console in a frame")
}

func (r *rig) layOut(t *testing.T) {
	b := r.open(t, r.host.URL, "TrustedHTML")
	b.see("h1", "Sign in")
	const layOut = `async source => (await import("./js/json.js")).layOut(source)?.map(piece => piece.text).join("") ?? "not JSON"`
	for source, want := range map[string]string{
		`{"a":[1e400,-0.10,{ }],"a":"\u00e9\\\" {,:"}`: "{\n  \"a\": [\n    1e400,\n    -0.10,\n    {}\n  ],\n  \"a\": \"\\u00e9\\\\\\\" {,:\"\n}",
		" 9007199254740993 ":                           "9007199254740993",
		`{"a":`:                                        "not JSON",
		"":                                             "not JSON",
	} {
		assert.Equal(t, want, b.eval(layOut, source))
	}
	assert.Equal(t, "TypeError", b.eval(`() => { try { document.body.innerHTML = "<b>" } catch (e) { return e.name } }`))
}

// faults stands in for answers that a healthy host on the embedded broker does not give.
func (r *rig) faults(t *testing.T) {
	b := r.signedIn(t, "#/")
	b.see("td a", "jobs")
	answer := func(path string, status int, body string) {
		b.eval(`(path, status, body) => {
			const real = fetch
			window.fetch = async (url, options) => url.includes(path) ? new Response(body, {status}) : real(url, options)
		}`, path, status, body)
	}
	answer("/dead-letters", http.StatusConflict, `{"error":"`+broker.ErrBusy.Error()+`","status":409}`)
	b.visit("#/workers/jobs/dead-letters")
	b.see("[aria-label=Letters]", "The queue is busy")
	answer("/dead-letters", http.StatusOK, "{}\n"+`{"stream_error":{"error":"the broker went away","status":503}}`+"\n")
	b.click("[aria-label=Letters] button", "Try again")
	b.see("[aria-label=Letters]", "the broker went away")

	var many strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&many, `{"worker":"w%d","state":"running","backlog":%[1]d,"dlq_depth":100,"acknowledged":0}`+"\n", i)
	}
	answer("/workers?", http.StatusOK, many.String())
	b.visit("#/")
	b.see(".pager", "1–50 of 1,000")
	b.click("th button", "Backlog")
	b.see("tbody tr:first-child", "w999")
}

func (r *rig) hostGone(t *testing.T) {
	b := r.signedIn(t, "#/", "ERR_")
	b.see("td a", "jobs")
	r.host.Stop(os.Kill)
	b.see("[role=alert]", "The host does not answer")
}
