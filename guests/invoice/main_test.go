package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/sdk/go/wasmworkertest"
)

var seven = wasmworkertest.Message{Payload: `{"InvoiceId":7}`}

func TestTheStatedSharesFail(t *testing.T) {
	outcomes := map[string]int{}
	for id := 1; id <= 2000; id++ {
		m := wasmworkertest.Message{Payload: fmt.Sprintf(`{"InvoiceId":%d}`, id)}
		result := wasmworkertest.Result{Verdict: wasmworkertest.Retry}
		for result.Verdict == wasmworkertest.Retry && m.Attempt < 6 {
			m.Attempt++
			result = new(wasmworkertest.Host).Run(m)
		}
		outcomes[fmt.Sprintf("%s %s at %d", result.Verdict, result.Reason, m.Attempt)]++
	}
	require.Equal(t, map[string]int{"ack  at 1": 1860, "ack  at 2": 80, "ack  at 3": 20, "dead_letter UnknownInvoice at 1": 40}, outcomes)
}

func TestTheSumsAreRight(t *testing.T) {
	document := string(render(&invoice{lines: []line{{"Pen", 3, 101}, {"Ink", 1, 5}}}))
	for _, want := range []string{`Pen +3 +1\.01 +3\.03\n`, `Net +3\.08\n`, `VAT 20% +0\.62\n`, `Total EUR +3\.70\n`} {
		require.Regexp(t, want, document)
	}
}

// mailHost returns a host whose mail service answers with those statuses in turn, and what it was sent.
func mailHost(t *testing.T, statuses ...int) (*wasmworkertest.Host, *[]map[string]string) {
	t.Setenv("MAIL_URL", "https://mail.example/send")
	var mails []map[string]string
	return &wasmworkertest.Host{KV: map[string]string{}, HTTP: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var mail map[string]string
		require.NoError(t, json.NewDecoder(r.Body).Decode(&mail))
		w.WriteHeader(statuses[len(mails)])
		mails = append(mails, mail)
	})}, &mails
}

func TestARedeliverySendsNoSecondEmail(t *testing.T) {
	host, mails := mailHost(t, http.StatusAccepted)
	first, second := host.Run(seven), host.Run(seven)
	require.Equal(t, wasmworkertest.Ack, first.Verdict)
	require.Equal(t, first, second)
	require.Len(t, *mails, 1)
	require.Equal(t, first.Output, (*mails)[0]["text"])
}

func TestAnEmailThatFailedIsSentAgain(t *testing.T) {
	host, mails := mailHost(t, http.StatusServiceUnavailable, http.StatusOK)
	require.Equal(t, wasmworkertest.Retry, host.Run(seven).Verdict)
	require.Equal(t, wasmworkertest.Ack, host.Run(seven).Verdict)
	require.Len(t, *mails, 2)
}

func TestAnotherRunsClaimIsWaitedOut(t *testing.T) {
	host, mails := mailHost(t)
	host.KV["mail/INV-000007"] = "sending"
	result := host.Run(seven)
	require.Equal(t, "MailInProgress", result.Reason)
	require.Positive(t, result.RetryAfter)
	require.Empty(t, *mails)
}
