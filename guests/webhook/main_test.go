package main

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/sdk/go/wasmworkertest"
)

func TestTheAnswerGivesTheVerdict(t *testing.T) {
	// The second test case of RFC 4231.
	const payload, signature = "what do ya want for nothing?", "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"
	t.Setenv("WEBHOOK_SECRET", "Jefe")
	t.Setenv("WEBHOOK_URL", "https://receiver.example/hook")
	for status, want := range map[int]wasmworkertest.Result{
		204: {Verdict: wasmworkertest.Ack},
		400: {Verdict: wasmworkertest.DeadLetter, Reason: "Refused", Description: "the receiver answered 400 Bad Request"},
		410: {Verdict: wasmworkertest.Drop, Reason: "Unsubscribed", Description: "the receiver answered 410 Gone"},
		429: {Verdict: wasmworkertest.Retry, Reason: "ReceiverBusy", Description: "the receiver answered 429 Too Many Requests", RetryAfter: 7 * time.Second},
	} {
		host := wasmworkertest.Host{HTTP: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			require.Equal(t, "sha256="+signature, r.Header.Get("X-Signature"))
			require.Equal(t, "m1", r.Header.Get("Idempotency-Key"))
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(status)
		})}
		require.Equal(t, want, host.Run(wasmworkertest.Message{ID: "m1", Payload: payload}))
	}
}
