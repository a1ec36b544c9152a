package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/wasmworker/wasmworker/internal/testkit"
)

func load(t *testing.T, text string, environ ...string) (*Config, error) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile(DefaultFile, []byte(text), 0o600))
	return Load(Sources{Environ: environ})
}

func mustLoad(t *testing.T, text string, environ ...string) *Config {
	c, err := load(t, text, environ...)
	require.NoError(t, err)
	return c
}

func TestDefaults(t *testing.T) {
	c := mustLoad(t, "workers: {invoices: {module: a.wasm}}")
	assert.Equal(t, Broker{URL: []string{"embedded"}, Declare: true}, c.Broker)
	assert.Equal(t, Path(".wasmworker"), c.DataDir)
	assert.Equal(t, "127.0.0.1:9470", c.HTTP.Listen)
	assert.Equal(t, "embedded", c.State.URL)
	assert.Equal(t, 30*time.Second, c.DrainTimeout)
	assert.Equal(t, Worker{
		Module: "a.wasm", Queue: "invoices", Payload: "json", Concurrency: 4, Timeout: 30 * time.Second, Memory: 128 << 20,
		Retry:         Retry{Max: 5, Delay: 2 * time.Second, Backoff: "linear", MaxDelay: time.Hour},
		MaxDeliveries: 10, OnCrash: "retry", DLQ: "invoices.dlq", DedupeBy: "id",
	}, c.Workers["invoices"])
}

func TestFlagsBeatTheEnvironmentWhichBeatsTheFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "other.yaml")
	require.NoError(t, os.WriteFile(file, []byte("drain_timeout: 1s\nbroker: {url: 'nats://file'}\nhttp: {listen: 'file:1'}\nworkers: {My-App.v2: {module: a.wasm}}"), 0o600))
	c, err := Load(Sources{
		File: file,
		Environ: []string{
			"WASMWORKER_BROKER__URL=amqp://u:a,b@one, amqp://two", "WASMWORKER_HTTP__LISTEN=env:2",
			"WASMWORKER_WORKERS__MY_APP_V2__RETRY__MAX=0", "WASMWORKER_PORT=tcp://set-by-kubernetes",
		},
		Flags: []Flag{{Name: "--listen", Path: []string{"http", "listen"}, Value: "flag:3"}},
	})
	require.NoError(t, err)
	assert.Equal(t, time.Second, c.DrainTimeout)
	assert.Equal(t, []string{"amqp://u:a,b@one", "amqp://two"}, c.Broker.URL)
	assert.Equal(t, "flag:3", c.HTTP.Listen)
	assert.Equal(t, 0, c.Workers["My-App.v2"].Retry.Max)
	assert.Equal(t, Module(filepath.Join(filepath.Dir(file), "a.wasm")), c.Workers["My-App.v2"].Module)
	assert.Equal(t, Path(filepath.Join(filepath.Dir(file), ".wasmworker")), c.DataDir)
}

func TestWorkersBuildOnDefaults(t *testing.T) {
	c := mustLoad(t, `
defaults: {module: a.wasm, retry: {max: 1}, env: {A: a}, args: [x, y]}
workers:
  plain:
  own: &own {retry: {delay: 1s}, env: {B: b}, args: [z], dlq: false}
  merged: {<<: *own, dlq: true}
`)
	assert.Equal(t, map[string]string{"A": "a"}, c.Workers["plain"].Env)
	assert.Equal(t, map[string]string{"A": "a", "B": "b"}, c.Workers["own"].Env)
	assert.Equal(t, []string{"z"}, c.Workers["merged"].Args)
	assert.Equal(t, Retry{Max: 1, Delay: time.Second, Backoff: "linear", MaxDelay: time.Hour}, c.Workers["own"].Retry)
	assert.Equal(t, NoDLQ, c.Workers["own"].DLQ)
	assert.Equal(t, DLQ("merged.dlq"), c.Workers["merged"].DLQ)
}

func TestTextStaysAsItWasWritten(t *testing.T) {
	w := mustLoad(t, `
workers:
  007:
    module: a.wasm
    args: [010, 1e3, "$${KEPT}", "${UNSET:-other}"]
    env: {VERSION: 1.10, On: no, a.b: 2027-01-01, EMPTY: }
    secrets:
      TOKEN: x-${TOKEN}
    files: {/data.d: data}
`, "TOKEN=a: ${b} #c").Workers["007"]
	assert.Equal(t, []string{"010", "1e3", "${KEPT}", "other"}, w.Args)
	assert.Equal(t, map[string]string{"VERSION": "1.10", "On": "no", "a.b": "2027-01-01", "EMPTY": ""}, w.Env)
	assert.Equal(t, map[string]string{"TOKEN": "x-a: ${b} #c"}, w.Secrets)
	assert.Equal(t, map[string]Path{"/data.d": "data"}, w.Files)
}

func TestAFileAsPeopleSaveIt(t *testing.T) {
	const clean = "workers:\n  a:\n    module: a.wasm\n    on_crash: dead_letter\n    memory: 16MiB\n    timeout: 1m\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	want := mustLoad(t, clean)
	for name, text := range map[string]string{
		"BOM": "\ufeff" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "UTF-16": wide,
		"empty lines": strings.ReplaceAll(clean, "\n", "\n\n"), "document marks": "---\n" + clean + "---\n",
		"letter case": "Workers:\n  a:\n    Module: a.wasm\n    On-Crash: Dead-Letter\n    MEMORY: 16 mib\n    timeout: 60 S\n",
	} {
		assert.Equal(t, want, mustLoad(t, text), name)
	}
}

func TestErrorsNameThePlaceAndTheFix(t *testing.T) {
	const worker = "workers:\n  a:\n    module: a.wasm\n    "
	for text, want := range map[string]string{
		worker + "timeout: 30":                                  `wasmworker.yaml:4: workers.a.timeout: "30" has no unit; write 30s`,
		worker + "timeout: -1s":                                 `workers.a.timeout: "-1s" is not a duration`,
		worker + "timeout: 0":                                   `workers.a.timeout: must be above zero`,
		worker + "memory: 128":                                  `workers.a.memory: "128" has no unit; write 128MiB`,
		worker + "memory: 1,5GiB":                               `"1,5GiB" is not a size`,
		worker + "concurency: 2":                                `wasmworker.yaml:4: workers.a.concurency: unknown key; did you mean concurrency?`,
		worker + "retry: {maximum: 2}":                          `workers.a.retry.maximum: unknown key; did you mean max?`,
		worker + "retry: 3":                                     `workers.a.retry: takes keys, such as {max: …}`,
		worker + "retry: {delay: 2h}":                           `workers.a.retry.delay: 2h0m0s is above retry.max_delay`,
		worker + "concurrency: 0":                               `workers.a.concurrency: must be from 1 to 10000`,
		worker + "concurrency: [1]":                             `workers.a.concurrency: takes one value`,
		worker + "on_crash: ignore":                             `"ignore" is not one of retry, dead_letter, drop`,
		worker + "order_by: customer":                           `workers.a.order_by: "customer" is not a key; write header:NAME or json:/pointer`,
		worker + "order_by: json:id":                            `"id" is not a JSON pointer`,
		worker + "dlq: a":                                       `workers.a.dlq: it is the worker's own queue`,
		worker + "queue: wasmworker.x":                          `are kept for wasmworker's own queues`,
		worker + "output: ${NOPE}":                              `workers.a.output: the environment variable NOPE is not set`,
		worker + "module: b.wasm":                               `"module" is already defined at line 3`,
		worker + "Module: b.wasm":                               `given twice`,
		worker + "env: {A: ${B}}":                               `put "${NAME}" in quotes`,
		worker + "allow: {http: [example.com]}":                 `workers.a.allow.http: `,
		worker + "bindings: [{key: k}]":                         `workers.a.bindings.0.exchange: missing`,
		worker + "dedupe: 1m\nbroker: {url: 'amqp://h'}":        `workers.a.dedupe: needs a state store`,
		worker + "output: b\n  b: {module: b.wasm, dlq: a}":     `lead round in a circle (a → b → a)`,
		worker + "timeout: 1s\n  b: {module: b.wasm, queue: a}": `workers.b.queue: a serves "a" too`,
		"workers:\n\ta: {}":                                     `indent with spaces, not tabs`,
		"```yaml\ndata_dir: a\n```":                             "remove the ``` lines",
		"data_dir:\u00a0a\nhttp: {}":                            "non-breaking space",
		"workers: {a: {}}":                                      `workers.a.module: missing`,
		"timeout: 1s":                                           `did you mean defaults.timeout`,
		"data_dir: a\n---\ndata_dir: b":                         `a second YAML document`,
		"broker: {url: 'ampq://u:hunter2@h'}":                   `broker.url: write embedded, or an address that starts with amqp://`,
		"broker: {url: ['amqp://h', 'nats://h']}":               `one kind of broker`,
		"broker: amqp://u:hunter2@h":                            `broker: takes keys, such as {url: …}`,
	} {
		_, err := load(t, text)
		require.ErrorContains(t, err, want, text)
		assert.NotContains(t, err.Error(), "\n")
		assert.NotContains(t, err.Error(), "hunter2")
	}
	_, err := load(t, "", "WASMWORKER_BROKER__ULR=x")
	assert.EqualError(t, err, "WASMWORKER_BROKER__ULR: broker.ULR: unknown key; did you mean url?")
	_, err = Load(Sources{File: "absent.yaml"})
	assert.ErrorContains(t, err, "absent.yaml")
}

func TestAnErrorNamesWhereItsSettingCameFrom(t *testing.T) {
	_, err := load(t, "broker: {url: embedded}", "WASMWORKER_BROKER__URL=nowhere")
	assert.Regexp(t, "^WASMWORKER_BROKER__URL: broker.url: ", err)
	_, err = load(t, "http: {listen: nowhere}", "WASMWORKER_BROKER__URL=embedded")
	assert.Regexp(t, `wasmworker\.yaml: http.listen: `, err)
	_, err = Load(Sources{Environ: []string{"WASMWORKER_BROKER__URL=embedded"}, Flags: []Flag{{"--broker", []string{"broker", "url"}, "nowhere"}}})
	assert.Regexp(t, "^--broker: broker.url: ", err)
}

func TestTheManualShowsEverySettingWithItsDefault(t *testing.T) {
	example := testkit.CodeBlocks(t, "docs/configuration.md", "yaml")[0]
	for _, settings := range []reflect.Type{reflect.TypeFor[Config](), reflect.TypeFor[Broker](), reflect.TypeFor[Worker]()} {
		for key := range keys(settings) {
			assert.True(t, strings.Contains(example, key+":"), key)
		}
	}
	shown, plain := mustLoad(t, example), mustLoad(t, "workers: {invoices: {module: invoice.wasm}}")
	assert.Equal(t, plain, shown)
}

func FuzzParse(f *testing.F) {
	f.Add("workers: {a: &a {module: m, retry: {delay: 1d}, args: ['${A:-b}']}, b: {<<: *a}}")
	f.Add("broker: {url: [embedded]}\n---\n")
	f.Add("defaults: &a {env: *a}")
	f.Fuzz(func(t *testing.T, text string) {
		s := layer{name: "fuzz", budget: submittedBudget, lookup: func(string) (string, bool) { return "", false }}
		if _, err := s.parse([]byte(text), reflect.TypeFor[Config]()); err != nil {
			require.True(t, strings.HasPrefix(err.Error(), "fuzz"), err)
		}
	})
}
