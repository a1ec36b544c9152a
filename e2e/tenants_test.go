package e2e

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/internal/testkit"
	"github.com/wasmworker/wasmworker/internal/testkit/program"
)

// tenant makes a tenant, and returns the flag with its token.
func (s *site) tenant(arguments string) string {
	return " --token " + strings.TrimSpace(s.must("", "tenant create "+arguments).Stdout)
}

func (h host) request(method, path, body string, header ...string) (int, string) {
	request, err := http.NewRequestWithContext(h.site.patience(), method, h.URL+path, strings.NewReader(body))
	require.NoError(h.site, err)
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	require.NoError(h.site, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(h.site, err)
	return response.StatusCode, string(text)
}

func bearer(flag string) []string {
	return []string{"Authorization", "Bearer " + strings.TrimPrefix(flag, " --token ")}
}

func TestATenantsWholeLife(t *testing.T) {
	onEachBroker(t, func(s *site) {
		s.write("wasmworker.yaml", "state: {url: embedded}")
		h := s.listen()
		token := s.tenant("acme --allow-publish next")
		s.must("workers: {jobs: {output: done, retry: {delay: 1ms}, dedupe: 1h, allow: {publish: [next]}}}", "worker apply"+token)
		s.must("hunter2\n", "secret set jobs TOKEN"+token)
		for _, typed := range []string{"hunter2", strings.Repeat("hunter2", 100), "puppet.wasm/hunter2"} {
			refused := s.try("", "secret set jobs TOKEN "+typed+token).Stderr
			assert.Contains(s, refused, "not on the command line")
			assert.NotContains(s, refused, "hunter2")
		}
		s.must("", "deploy jobs puppet.wasm"+token)
		s.must(`{"Publish":"next","Say":"on"}`+"\n"+`{"Do":"leak"}`+"\n"+`{"Do":"retry","Until":2}`, "send jobs --lines"+token)
		s.awaitStatus("jobs"+token, "acknowledged", 2.0)
		s.awaitStatus("jobs"+token, "dlq_depth", 1.0)
		assert.Equal(s, []any{"on"}, column(s.peek("next"+token), "payload"))
		assert.Len(s, s.peek("tenant.acme.next"), 1)
		assert.Equal(s, []any{"done", "jobs", "jobs.dlq", "next"}, column(s.query("queue list"+token), "name"))
		assert.Len(s, s.query("dlq list acme/jobs"), 1)
		for _, line := range []string{"status jobs", "logs jobs", "dlq list jobs", "tenant list", "history jobs"} {
			shown := s.must("", line+token).Stdout
			assert.NotEmpty(s, shown, line)
			assert.NotContains(s, shown, "hunter2", line)
		}
		assert.Regexp(s, `INFO +running worker=acme/jobs message_id=`, s.must("", "logs"+token).Stdout)

		assert.NotContains(s, h.drain().Stderr, "hunter2")
		s.listen()
		s.awaitStatus("jobs"+token, "state", "running")
		usage := s.query("usage" + token)
		assert.Subset(s, usage[0], program.Line{"tenant": "acme", "worker": "jobs", "messages": 3.0, "runs": 4.0})
		assert.Positive(s, usage[0]["cpu_seconds"])
		require.NoError(s, filepath.WalkDir(s.path(".wasmworker/state"), func(path string, _ fs.DirEntry, err error) error {
			stored, _ := os.ReadFile(path)
			assert.NotContains(s, string(stored), strings.Fields(token)[1], "tokens are stored hashed")
			return err
		}))

		second := strings.TrimSpace(s.must("", "tenant token acme").Stdout)
		following := s.Command(s.patience(), strings.Fields("logs --follow"+token)...)
		lines, err := following.StdoutPipe()
		require.NoError(s, err)
		require.NoError(s, following.Start())
		_, err = lines.Read(make([]byte, 1))
		require.NoError(s, err)
		s.must("", "tenant token acme --revoke "+strings.Fields(token)[1])
		assert.EqualError(s, following.Wait(), "exit status 1", "a revoked token ends what it was following")
		assert.Contains(s, s.try("", "status"+token).Stderr, "revoked")

		assert.Contains(s, s.try("", "tenant delete acme").Stderr, "--purge")
		s.must("", "worker delete jobs --token "+second)
		s.must("", "tenant delete acme --purge")
		assert.Equal(s, 1, s.try("", "status --token "+second).Status)
		heir := s.tenant("acme")
		s.must("left behind", "send tenant.acme.jobs")
		s.must("workers: {jobs: {}}", "worker apply"+heir)
		assert.Empty(s, append(s.peek("jobs"+heir), s.query("usage"+heir)...), "a new tenant of the name inherits nothing")
	})
}

func TestATenantsLimits(t *testing.T) {
	s := newSite(t)
	s.write("wasmworker.yaml", "")
	h := s.listen()
	token := s.tenant("acme --backlog 5 --module-size 1KiB --output 8B --workers 1")
	refused := func(stdin, line, why string) {
		result := s.try(stdin, line+token)
		assert.NotZero(t, result.Status, line)
		assert.Contains(t, result.Stderr, why, line)
	}
	refused("workers: {a: {}, b: {}}", "worker apply", "may have 1")
	s.must("workers: {jobs: {on_crash: dead_letter}}", "worker apply"+token)
	refused("", "deploy jobs puppet.wasm", "module_size")
	refused("123456789", "send jobs", "output limit")
	refused("1", "send elsewhere", "none of the tenant's workers")
	refused(strings.Repeat("1\n", 9), "send jobs --lines", "line 6: the tenant's backlog is full")
	s.awaitCount("tenant.acme.jobs", 5)

	s.saying("long.wasm", "far too long", abi.Ack)
	s.must("", "deploy jobs long.wasm"+token)
	s.awaitCount("tenant.acme.jobs.dlq", 5)
	assert.Equal(t, []any{"OutputLimit"}, column(s.query("dlq summary jobs"+token), "reason"))

	s.must("", "tenant set acme --memory 1MiB")
	assert.Subset(t, s.query("status jobs" + token)[0], program.Line{"state": "refused"})
	h.drain()
	h = s.listen()
	h.awaitReadiness(http.StatusOK)
	s.must("", "tenant set acme --memory 1GiB")
	s.awaitStatus("jobs"+token, "state", "running")

	refused("1", "send jobs --header h="+strings.Repeat("x", 9000), "8KiB")
	refused("workers: {jobs: {retry: {max_delay: 4000d}}}", "worker apply", "at most")
	status, _ := h.request(http.MethodPost, "/api/v1/workers/"+strings.Repeat("x", 9000)+"/pause", `{"x":"`+strings.Repeat("x", 300_000)+`"}`, bearer(token)...)
	assert.Equal(t, http.StatusBadRequest, status)
	assert.Less(t, len(fmt.Sprint(h.await(`"operation":"pause"`))), 1000)
}

func TestWhatCountsTowardsABacklog(t *testing.T) {
	s := newSite(t)
	s.write("wasmworker.yaml", "")
	s.listen()
	token := s.tenant("acme --backlog 4")
	s.must("defaults: {bindings: [{exchange: x, key: '#'}], retry: {delay: 1h}}\nworkers: {a: {}, b: {}}", "worker apply"+token)
	assert.Contains(t, s.try("1\n2\n3\n", "send k --exchange x --lines"+token).Stderr, "line 3: the tenant's backlog is full", "each is two")

	s.saying("later.wasm", "Later", abi.Retry)
	for _, worker := range []string{"a", "b"} {
		s.must("", "deploy "+worker+" later.wasm"+token)
		s.awaitStatus(worker+token, "requeued", 2.0)
		s.must("", "worker delete "+worker+token)
	}
	assert.Contains(t, s.try("1", "send a"+token).Stderr, "backlog is full", "retries that wait")
	assert.Contains(t, s.try("", "tenant delete acme").Stderr, "--purge")
}

func TestTwoAppliesAtOnceCannotMakeACircle(t *testing.T) {
	s := newSite(t)
	s.write("wasmworker.yaml", "")
	h, token := s.listen(), s.tenant("acme")
	statuses := make(chan int)
	for _, text := range []string{"workers: {a: {output: b}}", "workers: {b: {output: a}}"} {
		go func() {
			status, _ := h.request(http.MethodPost, "/api/v1/workers", text, bearer(token)...)
			statuses <- status
		}()
	}
	assert.ElementsMatch(t, []int{http.StatusOK, http.StatusBadRequest}, []int{<-statuses, <-statuses})
}

func TestEveryRouteWithAnotherTenantsToken(t *testing.T) {
	s := newSite(t)
	s.saying("m.wasm", "Confidential", abi.DeadLetter)
	s.write("wasmworker.yaml", "workers: {confidential: {module: m.wasm}}")
	h := s.start()
	victim, intruder := s.tenant("victim"), s.tenant("intruder")
	s.must("workers: {confidential: {secrets: {KEY: v}, bindings: [{exchange: events, key: '#'}]}}", "worker apply"+victim)
	s.must("", "deploy confidential m.wasm"+victim)
	s.must("workers: {own: {queue: tenant.victim.confidential, dlq: confidential.dlq}}", "worker apply"+intruder)
	for _, token := range []string{"", victim} {
		s.must(`"Confidential"`, "send confidential"+token)
		s.awaitStatus("confidential"+token, "dlq_depth", 1.0)
	}
	state := func() string {
		var all strings.Builder
		for _, line := range []string{"status confidential", "status victim/confidential", "history victim/confidential", "tenant list"} {
			all.WriteString(s.must("", line).Stdout)
		}
		return all.String()
	}
	before := state()

	var description struct{ Paths map[string]map[string]any }
	_, text := h.request(http.MethodGet, "/api/v1/openapi.json", "")
	require.NoError(t, json.Unmarshal([]byte(text), &description))
	require.Greater(t, len(description.Paths), 20)
	for path, methods := range description.Paths {
		for method := range methods {
			method = strings.ToUpper(method)
			for _, name := range []string{"confidential", "victim%2Fconfidential", "%2E%2E%2Fvictim%2Fconfidential", "tenant.victim.confidential.dlq"} {
				target := "/api/v1" + strings.NewReplacer("{worker}", name, "{queue}", name, "{exchange}", name, "{tenant}", "victim", "{name}", "KEY", "{id}", "all").Replace(path)
				body := "{}"
				switch {
				case strings.Contains(path, "dead-letters"):
					target += "?all=true"
				case path == "/logs":
					target += "?worker=" + name
				case path == "/queues":
					target += "?name=" + name
				case path == "/usage", path == "/workers" && method == http.MethodPost:
					target, body = target+"?tenant=victim", "workers: {confidential: {}}"
				}
				status, _ := h.request(method, target, body)
				assert.Equal(t, http.StatusUnauthorized, status, "%s %s with no token", method, target)

				status, answer := h.request(method, target, body, bearer(intruder)...)
				if method == http.MethodGet && (path == "/session" || path == "/workers" || path == "/tenants") {
					assert.Equal(t, http.StatusOK, status)
					assert.NotRegexp(t, `"victim|Confidential|"confidential"`, answer, target)
				} else {
					assert.Contains(t, []int{http.StatusForbidden, http.StatusNotFound}, status, "%s %s: %s", method, target, answer)
				}
			}
		}
	}
	assert.Equal(t, 1, s.try("1", "send k --exchange tenant.victim.events"+intruder).Status)
	for _, line := range []string{"logs", "usage", "dlq list own", "queue peek confidential.dlq"} {
		assert.NotRegexp(t, `Confidential|victim/`, s.must("", line+intruder).Stdout, line)
	}
	assert.Equal(t, before, state())

	for _, page := range []string{"/metrics", "/readyz"} {
		_, text = h.request(http.MethodGet, page, "")
		assert.Contains(t, text, "tenant.victim.confidential")
		for _, header := range [][]string{{"X-Forwarded-For", "192.0.2.1"}, {"Host", "rebound.example"}, bearer(intruder)} {
			_, text = h.request(http.MethodGet, page, "", header...)
			assert.NotRegexp(t, `[":]tenant\.victim|"victim/`, text, "%s with %s", page, header[0])
		}
	}
}

func TestTheAPIOverTLS(t *testing.T) {
	s := newSite(t)
	donor := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	s.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})))
	s.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	s.configure("http: {tls: {cert: cert.pem, key: key.pem}}")
	h := s.start()
	assert.Regexp(t, "^https://", h.URL)
	assert.Len(t, s.query("status"), 1)
	assert.Contains(t, s.try("", "status --token wrong").Stderr, "token")
	assert.Equal(t, 1, s.try("", "status --host "+strings.Replace(h.URL, "https", "http", 1)).Status)
}

func TestAWorkerThatIsMadeAgainWhileItIsDeletedKeepsItsNewModule(t *testing.T) {
	s := newSite(t)
	s.write("wasmworker.yaml", "")
	h, g := s.listen(), s.gate()
	token, apply := s.tenant("acme --allow-http "+g.URL), "workers: {jobs: {"+g.allow()+"}}"
	s.must(apply, "worker apply"+token)
	s.must("", "deploy jobs puppet.wasm"+token)
	s.must(g.message("/held"), "send jobs"+token)
	testkit.Receive(t, "the call", g.arrived)

	deleted := make(chan error)
	go func() { deleted <- s.try("", "worker delete jobs"+token).Err() }()
	testkit.Eventually(t, "the worker to go", func() bool { return len(s.query("status"+token)) == 0 })
	s.must(apply, "worker apply"+token)
	digest := s.saying("new.wasm", "new", abi.Ack)
	s.must("", "deploy jobs new.wasm"+token)
	g.open()
	require.NoError(t, testkit.Receive(t, "the delete", deleted))
	h.drain()
	s.listen()
	s.awaitStatus("jobs"+token, "module", digest)
}

func TestASlowRegistryDoesNotHoldUpAShutdown(t *testing.T) {
	s := newSite(t)
	s.write("wasmworker.yaml", "")
	h, g := s.listen(), s.gate()
	token := s.tenant("acme --allow-http " + g.URL)
	applied := make(chan program.Result)
	go func() {
		applied <- s.try("workers: {w: {module: 'oci://"+strings.TrimPrefix(g.URL, "http://")+"/slow:v1'}}", "worker apply"+token)
	}()
	testkit.Receive(t, "the pull", g.arrived)
	require.NoError(t, h.Signal(syscall.SIGTERM))
	select {
	case <-h.Ended():
	case <-time.After(15 * time.Second): // what the manual allows beyond the drain
		t.Error("the host is still up")
	}
	g.open()
	<-applied
}

func TestAnOperatorsWorkerOfATenant(t *testing.T) {
	s := newSite(t)
	s.write("wasmworker.yaml", "tenants: {acme: {backlog: 3}}")
	s.must("", "check")
	s.configure("tenants: {acme: {backlog: 3}}", "tenant: acme", "dlq: shared")
	s.start()
	token := " --token " + strings.TrimSpace(s.must("", "tenant token acme").Stdout)
	s.must("Confidential", "send shared")
	s.must("not JSON\nnot JSON\n", "send jobs --lines"+token)
	s.awaitCount("shared", 3)
	assert.Contains(t, s.try("1", "send jobs"+token).Stderr, "backlog is full", "dead letters count")
	assert.Equal(t, []any{"not JSON", "not JSON"}, column(s.query("dlq list jobs"+token), "payload"))
	assert.Len(t, s.query("dlq list jobs"), 3)
}

func TestAnEmptyTokenOrHostIsRefused(t *testing.T) {
	s := newSite(t)
	for _, name := range []string{"token", "host"} {
		s.Env = nil
		assert.Contains(t, s.try("1", "send jobs --"+name+"=").Stderr, "--"+name+" is empty")
		s.Env = []string{"WASMWORKER_" + strings.ToUpper(name) + "="}
		assert.Equal(t, 2, s.try("1", "send jobs").Status)
	}
}
