package e2e

import (
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/internal/testkit"
	"github.com/wasmworker/wasmworker/internal/testkit/program"
)

func TestInvoke(t *testing.T) {
	s := newSite(t)
	invoke := func(stdin, flags string, status int) []program.Line {
		result := s.try(stdin, "invoke --json "+flags)
		require.Equal(t, status, result.Status, result.Stderr)
		return s.lines(result.Stdout)
	}
	runs := invoke("\ufeff"+`{"Payload":{"Say":"hi"},"RequeueCount":2,"MessageId":"m"}`, "puppet.wasm --header a=b=c --repeat 2", 0)
	require.Len(t, runs, 2)
	assert.Contains(t, runs[0]["output"], `"ID":"m","Attempt":3,"Say":"hi","Header":{"a":["b=c"]}`)
	assert.NotEqual(t, runs[0]["output"], runs[1]["output"], "random numbers differ")

	assert.Subset(t, invoke(`{"Do":"retry","Until":2,"Say":"busy"}`, "puppet.wasm", 1)[0], program.Line{"verdict": "retry", "description": "busy"})
	invoke(`{"Do":"retry","Until":2}`, "puppet.wasm --attempt 2", 0)
	assert.Subset(t, invoke("nonsense", "puppet.wasm", 1)[0], program.Line{"verdict": "dead_letter", "reason": "InvalidMessage"})
	assert.Subset(t, invoke(`{"Do":"spin"}`, "puppet.wasm --timeout 50ms", 1)[0], program.Line{"verdict": "crash", "reason": "Timeout"})
	assert.Contains(t, invoke(`{"Do":"panic"}`, "puppet.wasm", 1)[0]["stack"], "main.act")
	assert.Contains(t, invoke(`{"Publish":"next"}`, "puppet.wasm", 1)[0]["description"], "allow.publish")

	s.configure("", "allow: {publish: [next]}")
	s.write("sample.json", `{"Publish":"next","Say":"on"}`)
	assert.Subset(t, invoke("", "--worker jobs sample.json", 0)[0]["published"].([]any)[0], map[string]any{"queue": "next", "payload": "on"})

	shown := s.try(`{"Do":"reject","Say":"\u001b[2Jgone"}`, "invoke puppet.wasm")
	assert.Regexp(t, `(?s)verdict +dead_letter\nreason +Unwanted\ndescription +\[2Jgone\n.*time .*memory `, shown.Stdout)
	assert.Contains(t, shown.Stderr, "running")
}

func TestUntrustedModules(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(testkit.Path("testdata", "untrusted", "*.wat"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			s := newSite(t)
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			expected := string(regexp.MustCompile(`;; expect: (.*)`).FindSubmatch(text)[1])
			s.write("m.wasm", string(testkit.Wat(t, string(text))))
			timeout := "1m" // only a module that is to time out gets a deadline that a busy machine could miss
			if expected == "crash Timeout" || expected == "refused" {
				timeout = "200ms"
			}
			result := s.try(`{"n":1}`, "invoke --json --memory 16MiB --repeat 3 m.wasm --timeout "+timeout)
			if strings.HasPrefix(expected, "refused") {
				assert.Equal(t, 2, result.Status, result.Stderr)
				return
			}
			runs := s.lines(result.Stdout)
			require.Len(t, runs, 3, result.Stderr)
			for _, run := range runs {
				assert.Equal(t, expected, strings.TrimSpace(run["verdict"].(string)+" "+run["reason"].(string)))
			}
		})
	}
}

func TestCheck(t *testing.T) {
	s := newSite(t)
	assert.Regexp(t, `(?s)puppet.wasm: ok\n.*kind +reactor.*reset +\w+: \w+.*wasmworker_v1: `, s.must("", "check puppet.wasm").Stdout)
	s.configure("broker: {url: 'amqp://127.0.0.1:1'}")
	assert.Subset(t, s.query("check")[0], program.Line{"worker": "jobs", "kind": "reactor"})
}

func TestEachMistakeGetsOneClearLine(t *testing.T) {
	s := newRabbitSite(t)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	s.write("text.wasm", "(module)")
	s.write("typo.yaml", "workers:\n  a:\n    modul: puppet.wasm\n")
	s.write("gone.yaml", "workers: {a: {module: gone.wasm}}")
	const run = "run puppet.wasm --queue q "
	for _, c := range []struct {
		line   string
		status int
		want   string
	}{
		{"rum", 2, "run"},
		{"queue lsit", 2, "choose from list"},
		{"send", 2, "usage: wasmworker send QUEUE"},
		{"send q --nope", 2, "unknown flag: --nope"},
		{"send q --delay 5", 2, "write 5s"},
		{"send q --header h", 2, "NAME=VALUE"},
		{"send q absent.json", 2, "absent.json"},
		{"run", 2, "no wasmworker.yaml"},
		{"run puppet.wasm", 2, "--queue"},
		{"run -c typo.yaml", 2, "typo.yaml:3: workers.a.modul: unknown key; did you mean module?"},
		{"run -c gone.yaml", 2, "workers.a: gone.wasm: no such file"},
		{"check text.wasm", 2, "wat2wasm"},
		{"invoke puppet.wasm --memory 64KiB", 2, "memory"},
		{"invoke --worker b -c gone.yaml", 2, "did you mean a?"},
		{"invoke --worker payments -c gone.yaml", 2, "choose from a"},
		{`send q {"n":1}`, 2, "the message itself goes to stdin"},
		{"queue list --broker nowhere -c gone.yaml", 2, "wasmworker: --broker: broker.url"},
		{"dlq list nobody", 2, `no worker "nobody"`},
		{"queue peek absent", 1, "absent"},
		{"send k --exchange absent", 1, "absent"},
		{run + "--listen " + taken.Addr().String(), 1, "--listen"},
		{run + "--broker amqp://u:hunter2@127.0.0.1:1", 1, "127.0.0.1:1"},
		{run + "--broker nats://u:hunter2@127.0.0.1:1", 1, "127.0.0.1:1"},
		{run + "--broker amqp://u:hunter2@" + node.Addr(), 1, "password"},
		{run + "--broker amqp://u:hunter2%zz@127.0.0.1:1", 2, "percent"},
		{run + "--broker ampq://u:hunter2@127.0.0.1:1", 2, "amqp://"},
	} {
		result := s.try("{}", c.line)
		assert.Equal(t, c.status, result.Status, "%s: %s", c.line, result.Stderr)
		assert.Contains(t, result.Stderr, c.want, c.line)
		assert.Equal(t, 1, strings.Count(result.Stderr, "\n"), "%s: %s", c.line, result.Stderr)
		assert.NotContains(t, result.Stderr, "hunter2")
		assert.Empty(t, result.Stdout)
	}
}

func TestSendTakesLinesAsPeopleSaveThem(t *testing.T) {
	s := newSite(t)
	s.must("\ufeff1\r\n\r\n  \n \"é\" \n\xff", "send a --lines --id m")
	assert.Equal(t, []any{"1", ` "é" `, "/w=="}, column(s.peek("a"), "payload"))
	assert.Equal(t, []any{"m-1", "m-4", "m-5"}, column(s.peek("a"), "id"))
	s.must("\xff\xfe1\x00\r\x00\n\x002\x00", "send b --lines")
	assert.Equal(t, []any{"1", "2"}, column(s.peek("b"), "payload"))
	s.must("1\r2\r\r3\r", "send cr --lines")
	assert.Equal(t, []any{"1", "2", "3"}, column(s.peek("cr"), "payload"))
	array := s.try("[\n  1,\n  2\n]\n", "send array --lines")
	assert.Equal(t, 2, array.Status, array.Stderr)
	assert.Empty(t, s.peek("array"))
	s.must("\x1b[2J", "send d")
	assert.Contains(t, s.must("", "queue peek d").Stdout, `\x1b[2J`, "text stays text on a terminal")
	s.must("\ufeff1\r\n2", "send c")
	assert.Equal(t, []any{"\ufeff1\r\n2"}, column(s.peek("c"), "payload"), "one message is sent byte for byte")
}

func TestQueuesAndExchanges(t *testing.T) {
	onEachBroker(t, func(s *site) {
		s.must("", "queue create a")
		s.must("", "exchange create events --type topic")
		s.must("", "queue bind a events invoice.*")
		s.must("1\n2\n3\n", "send invoice.paid --lines --exchange events --key customer --header h=v")
		assert.Equal(s, 1, s.try("4", "send nobody.listens --exchange events").Status)
		for range 25 { // more than a quorum queue's default limit on returns
			assert.Len(s, s.query("queue peek a --limit 2"), 2)
		}
		messages := s.peek("a")
		assert.ElementsMatch(s, []any{"1", "2", "3"}, column(messages, "payload"))
		assert.Subset(s, messages[0], program.Line{"exchange": "events", "routing_key": "invoice.paid", "headers": map[string]any{"session-id": "customer", "h": "v"}})
		testkit.Eventually(s, "the count", func() bool { return s.query("queue list a")[0]["ready"] == 3.0 })
		assert.Subset(s, s.query("queue list a")[0], program.Line{"name": "a", "messages": 3.0, "consumers": 0.0})
		assert.Regexp(s, `NAME +TYPE.*\na `, s.must("", "queue list a").Stdout)
		assert.NotEmpty(s, s.query("connections"))
		assert.Contains(s, s.must("5", "send a --priority 9").Stderr, "--priority: ")
		assert.Subset(s, s.query("queue purge a")[0], program.Line{"purged": 4.0})
		s.must("", "queue delete a")
		assert.Equal(s, 1, s.try("", "queue list a").Status)
	})
}

func TestSlipsOfANewcomer(t *testing.T) {
	s := newSite(t)
	s.write("wasmworker.yaml", "workers: {invoices: {module: invoice.wasm}, raw: {module: invoice.wasm, payload: bytes}}")
	assert.Contains(t, s.must("1\n# two\n3,\n", "send invoices --lines").Stderr, "line 2: the body is not JSON")
	assert.Contains(t, s.must("", "send invoices").Stderr, "no payload")
	assert.NotContains(t, s.must("any bytes", "send raw").Stderr, "JSON")
	assert.Contains(t, s.must("", "topology").Stdout, `"invoices.dlq"`)
	assert.Contains(t, s.must("", "__complete invoke --worker inv").Stdout, "invoices")

	s.must("", "run invoice.wasm --queue invoices --until-empty --listen 127.0.0.1:0")
	for line, why := range map[string]string{
		"invoke invoice.wasm":                 "several dead letters",
		"completion bsh":                      "choose from bash",
		`send invoices {"a":1}`:               "stdin",
		"dlq replay invoices --all --limit 1": "not both",
		"dlq list invoices --limit 0":         "counts from 1",
	} {
		result := s.try(s.must("", "dlq show invoices --limit 2").Stdout, line)
		assert.Equal(t, 2, result.Status, line)
		assert.Contains(t, result.Stderr, why, line)
	}
}
