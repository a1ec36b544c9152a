package monitoring

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/guests"
	"github.com/wasmworker/wasmworker/internal/testkit"
	"github.com/wasmworker/wasmworker/internal/testkit/daemon"
	"github.com/wasmworker/wasmworker/internal/testkit/program"
)

func read(t *testing.T, name string) string {
	text, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(text)
}

func TestAlertRules(t *testing.T) {
	t.Parallel()
	promtool := testkit.Tool(t, "promtool")
	for _, args := range [][]string{{"check", "config", "prometheus.yaml"}, {"test", "rules", "alerts_test.yaml"}} {
		said, err := exec.CommandContext(t.Context(), promtool, args...).CombinedOutput()
		require.NoError(t, err, "%s", said)
	}
	tests := read(t, "alerts_test.yaml")
	for _, alert := range regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(read(t, "alerts.yaml"), -1) {
		assert.Regexp(t, `alertname: `+alert[1]+`\s+exp_alerts:`, tests, "no test makes it fire")
	}
}

type dashboard struct {
	Templating struct {
		List []struct{ Name, Type, Query string }
	}
	Panels []struct {
		Title   string
		Targets []struct{ Expr, LegendFormat string }
	}
}

func TestOnARealHost(t *testing.T) {
	t.Parallel()
	p := startPrometheus(t, testkit.Tool(t, "prometheus"))
	var board dashboard
	require.NoError(t, json.Unmarshal([]byte(read(t, "dashboard.json")), &board))
	require.NotEmpty(t, board.Panels)

	const deadLetters = 2 // invoices 50 and 100
	testkit.Eventually(t, "the dead letters to be scraped", func() bool {
		found := p.query(`queue_worker_dlq_depth and queue_worker_messages_processed_total == 98`)
		return len(found) == 1 && found[0].number() == deadLetters
	})

	t.Run("each query of the dashboard finds data", func(t *testing.T) {
		filled := strings.NewReplacer("$worker", "invoices", "$__rate_interval", "5m")
		for _, panel := range board.Panels {
			require.NotEmpty(t, panel.Targets, panel.Title)
			for _, target := range panel.Targets {
				found := p.query(filled.Replace(target.Expr))
				require.Len(t, found, 1, target.Expr)
				assert.False(t, math.IsNaN(found[0].number()), target.Expr)
				for _, label := range regexp.MustCompile(`{{(\w+)}}`).FindAllStringSubmatch(target.LegendFormat, -1) {
					assert.Contains(t, found[0].Metric, label[1], target.Expr)
				}
				if panel.Title == "Dead letters" {
					assert.EqualValues(t, deadLetters, found[0].number())
				}
			}
		}
		for _, variable := range board.Templating.List {
			if variable.Type == "query" {
				parts := regexp.MustCompile(`^label_values\((\w+), (\w+)\)$`).FindStringSubmatch(variable.Query)
				require.NotNil(t, parts, variable.Query)
				found := p.query(parts[1])
				require.Len(t, found, 1, variable.Query)
				assert.Equal(t, "invoices", found[0].Metric[parts[2]])
			}
		}
	})

	t.Run("the rules name metrics that exist, and the right one fires", func(t *testing.T) {
		for _, metric := range regexp.MustCompile(`queue_worker_\w+`).FindAllString(read(t, "alerts.yaml"), -1) {
			assert.Len(t, p.query(metric+`{job="wasmworker", worker="invoices", queue="invoices"}`), 1, metric)
		}
		var firing []sample
		testkit.Eventually(t, "an alert", func() bool {
			firing = p.query(`ALERTS{alertstate="firing"}`)
			return len(firing) > 0
		})
		require.Len(t, firing, 1)
		assert.Equal(t, "WasmworkerDeadLettersArriving", firing[0].Metric["alertname"])
	})
}

type prometheus struct {
	*testing.T
	address string
}

// startPrometheus runs the shipped config, only faster, against a host that is then given 100 invoices.
func startPrometheus(t *testing.T, binary string) prometheus {
	wasmworker, err := program.Build(t.Context(), t.TempDir())
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(wasmworker.Dir, "invoice.wasm"), guests.Invoice(), 0o600))
	config := "workers:\n  invoices: {module: invoice.wasm, retry: {delay: 10ms}}\n"
	require.NoError(t, os.WriteFile(filepath.Join(wasmworker.Dir, "wasmworker.yaml"), []byte(config), 0o600))
	host, err := wasmworker.Start(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { host.Stop(os.Kill) })

	server, err := daemon.New()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	config = strings.NewReplacer("15s", "1s", "127.0.0.1:9470", strings.TrimPrefix(host.URL, "http://")).Replace(read(t, "prometheus.yaml"))
	require.Contains(t, config, strings.TrimPrefix(host.URL, "http://"))
	require.NoError(t, os.WriteFile(filepath.Join(server.Dir, "prometheus.yaml"), []byte(config), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(server.Dir, "alerts.yaml"), []byte(read(t, "alerts.yaml")), 0o600))
	server.Command = []string{binary, "--config.file=prometheus.yaml", "--web.listen-address=" + server.Address}
	server.Ready = "Server is ready to receive web requests"
	require.NoError(t, server.Start(t.Context()))

	p := prometheus{t, server.Address}
	// A rate needs a scrape from before the work.
	testkit.Eventually(t, "the first scrape", func() bool { return len(p.query("queue_worker_running == 1")) > 0 })
	var invoices strings.Builder
	for id := 1; id <= 100; id++ {
		fmt.Fprintf(&invoices, `{"InvoiceId":%d}`+"\n", id)
	}
	require.NoError(t, wasmworker.Run(t.Context(), invoices.String(), "send", "invoices", "--lines").Err())
	return p
}

type sample struct {
	Metric map[string]string
	Value  [2]any // a time, and a number as text
}

func (s sample) number() float64 {
	n, err := strconv.ParseFloat(fmt.Sprint(s.Value[1]), 64)
	if err != nil {
		return math.NaN()
	}
	return n
}

// query fails the test, without ending it, if Prometheus refuses.
func (p prometheus) query(expr string) []sample {
	response, err := http.PostForm("http://"+p.address+"/api/v1/query", url.Values{"query": {expr}})
	if !assert.NoError(p, err) {
		return nil
	}
	defer response.Body.Close()
	var answer struct {
		Error string
		Data  struct{ Result []sample }
	}
	assert.NoError(p, json.NewDecoder(response.Body).Decode(&answer))
	assert.Empty(p, answer.Error, expr)
	return answer.Data.Result
}
