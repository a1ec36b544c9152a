package config

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/worker"
)

func TestWhatATenantMayNotSubmit(t *testing.T) {
	t.Setenv("OPERATORS", "secret")
	c := mustLoad(t, "defaults: {secrets: {A: b}}\ntenants: {acme: {memory: 256MiB, allow: {http: ['https://API.example.com:443/'], publish: [next]}}}")
	limits := c.Tenants["acme"]
	submit := func(settings string) (Worker, error) {
		workers, err := ParseWorkers("it", []byte("workers: {w: "+settings+"}"))
		w := workers["w"]
		if err == nil {
			err = c.CheckSubmitted("w", &w, &limits)
		}
		return w, err
	}
	w, err := submit("{env: {A: '${OPERATORS}'}, allow: {http: ['https://api.example.com'], publish: [next]}, notify: 'https://api.example.com/hook', output: ../x}")
	require.NoError(t, err)
	assert.Equal(t, []any{Managed, "${OPERATORS}", 0, "tenant.acme.../x"}, []any{w.Module, w.Env["A"], len(w.Secrets), w.Namespaced("acme", "acme").Output})

	for settings, want := range map[string]string{
		"{module: /etc/passwd}": "not a path", "{module: ./managed}": "not a path", "{module: 'file:///etc/passwd'}": "only kind of address",
		"{files: {/: /}}": "files:", "{http_ca: ca.pem}": "http_ca:", "{tenant: other}": "tenant:",
		"{memory: 1GiB}": "memory: 1GiB is beyond", "{concurrency: 65}": "concurrency: 65 is beyond", "{timeout: 1h}": "timeout:",
		"{allow: {kv: true}}": "allow.kv:", "{allow: {publish: [other]}}": "allow.publish:", "{allow: {publish: ['*']}}": "allow.publish:",
		"{allow: {http: ['http://api.example.com']}}": "allow.http:", "{allow: {http: [10.0.0.0/8]}}": "allow.http:",
		"{notify: 'https://api.example.com@other.example.com/'}": "notify:", "{module: 'oci://other.example.com/m:1'}": "module:",
		"{args: [&a " + strings.Repeat("x", 60_000) + strings.Repeat(", *a", 100) + "]}": "too many values",
		"{}}\nbroker: {url: x": "broker: unknown key",
	} {
		_, err := submit(settings)
		assert.ErrorContains(t, err, want, settings)
	}
}

func TestStoredSettingsReadBackTheSame(t *testing.T) {
	workers, err := ParseWorkers("it", []byte(`workers: {w: {memory: 1234567B, rate: 7/m, retry: {max: 0, delay: 0}, dlq: false, breaker: {failure_rate: 0.85},
		bindings: [{exchange: e}], args: ["", "a\u2028\t\U0001F600"], env: {"a.b": "1.10", C: "${D}", E: ""}, order_by: "json:/a"}}`))
	require.NoError(t, err)
	again := DefaultWorker()
	require.NoError(t, Parse("stored", Text(workers["w"]), &again))
	assert.Equal(t, workers["w"], again)

	limits := DefaultTenant()
	require.NoError(t, Parse("limits", []byte(`{"cpu": "250m", "allow": {"http": ["https://a", "https://b"], "kv": true}}`), &limits))
	require.NoError(t, Parse("limits", []byte(`{"allow": {"http": ["https://c"]}}`), &limits))
	assert.Equal(t, []any{Cores(0.25), Allow{HTTP: []string{"https://c"}, KV: true}}, []any{limits.CPU, limits.Allow})
	require.NoError(t, Parse("limits", []byte(`{"allow": {"http": [], "kv": false}}`), &limits))
	assert.Empty(t, limits.Allow.HTTP)
	assert.False(t, limits.Allow.KV)
}

func TestRatesAndBreakers(t *testing.T) {
	c := mustLoad(t, `
defaults: {module: a.wasm, breaker: true}
workers:
  a: {rate: 120/min}
  b: {rate: 5 / 10s, breaker: {failure_rate: 50%, window: 1m, pause: 1s}}
  c: {breaker: false}
`)
	for name, want := range map[string]worker.Config{
		"a": {Rate: 2, Breaker: &worker.Breaker{FailureRate: 0.9, Runs: 20, Pause: 30 * time.Second}},
		"b": {Rate: 0.5, Breaker: &worker.Breaker{FailureRate: 0.5, Runs: 100, Within: time.Minute, Pause: time.Second}},
		"c": {},
	} {
		w := c.Workers[name]
		policy, err := w.Policy(name)
		require.NoError(t, err)
		assert.Equal(t, want, worker.Config{Rate: policy.Rate, Breaker: policy.Breaker}, name)
	}
	for settings, want := range map[string]string{"rate: 20": "write 20/s", "rate: NaN/s": "not a rate", "breaker: {failure_rate: 90}": "not a share"} {
		_, err := load(t, "defaults: {"+settings+"}")
		assert.ErrorContains(t, err, want)
	}
}

func TestCommandsNeedNoneOfTheHandlersVariables(t *testing.T) {
	_, err := load(t, "workers: {a: {module: a.wasm, secrets: {A: '${UNSET}'}}}")
	require.Error(t, err)
	_, err = Load(Sources{For: Queues})
	assert.NoError(t, err)
}
