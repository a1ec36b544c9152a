package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/wasmworker/wasmworker/internal/testkit"
	"github.com/wasmworker/wasmworker/internal/testkit/natsd"
	"github.com/wasmworker/wasmworker/internal/testkit/valkey"
)

func TestARedeliveredInvoiceSendsNoSecondEmail(t *testing.T) {
	s := newSite(t)
	var emails atomic.Int64
	mail := s.server(func(_ http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer hunter2", r.Header.Get("Authorization"))
		emails.Add(1)
	})
	const config = "workers: {invoices: {module: invoice.wasm, output: documents, env: {MAIL_URL: %q}, secrets: {MAIL_TOKEN: hunter2}, allow: {%s}}}"
	for allow, missing := range map[string]string{"kv: true": "allow.http", "http: ['" + mail + "']": "allow.kv"} {
		s.write("wasmworker.yaml", fmt.Sprintf(config, mail, allow))
		assert.Contains(t, s.try(`{"InvoiceId":7}`, "invoke --worker invoices").Stdout, missing)
	}
	s.write("wasmworker.yaml", fmt.Sprintf(config, mail, "kv: true, http: ['"+mail+"']"))
	for range 2 {
		s.must(`{"InvoiceId":7}`, "send invoices")
		s.must("", "run --until-empty")
	}
	assert.Len(t, s.peek("documents"), 2)
	assert.EqualValues(t, 1, emails.Load())
}

func TestFiveHundredHandlersWaitAtOnce(t *testing.T) {
	s := newSite(t)
	g := s.gate()
	s.configure("max_memory: 4GiB", g.allow(), "concurrency: 500", "timeout: 5m")
	s.must(strings.Repeat(g.message("/"), 500), "send jobs --lines")
	h := s.start()
	for range 500 {
		testkit.Receive(t, "a call", g.arrived)
	}
	g.open()
	h.awaitMetric("messages_processed_total", 500)
}

func TestTwoHostsKeepOrderAndSkipDuplicates(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) (*site, string){
		"embedded": func(t *testing.T) (*site, string) { return newSite(t), "" },
		"NATS":     func(t *testing.T) (*site, string) { return newSite(t), "broker: {url: '" + natsd.New(t).URL() + "'}" },
		"RabbitMQ and Valkey": func(t *testing.T) (*site, string) {
			s := newRabbitSite(t)
			s.must("", "queue create jobs") // with no single active consumer
			return s, "state: {url: '" + valkey.New(t).URL() + "'}"
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, top := open(t)
			s.configure(top, "order_by: header:session-id", "dedupe: 1h", "dedupe_by: json:/Say", "retry: {delay: 1ms}")
			s.start()
			s.start()
			var lines strings.Builder
			var want []any
			for n := range 50 {
				line := fmt.Sprintf(`{"Say":"%d","Do":"retry","Until":%d}`+"\n", n, 1+n%2)
				lines.WriteString(line + line)
				want = append(want, fmt.Sprint(n))
			}
			s.must(lines.String()+`{"Say":"last"}`, "send jobs --lines --key k")
			s.awaitCount("done", 51)
			assert.Equal(t, append(want, "last"), column(s.outputs(), "Say"))
		})
	}
}
