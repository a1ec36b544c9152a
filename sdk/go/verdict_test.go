package wasmworker_test

import (
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	wasmworker "github.com/wasmworker/wasmworker/sdk/go"
	fake "github.com/wasmworker/wasmworker/sdk/go/wasmworkertest"
)

func TestAnErrorGivesItsVerdict(t *testing.T) {
	for err, want := range map[error]fake.Result{
		nil:                                  {Verdict: fake.Ack, Output: "kept"},
		io.EOF:                               {Verdict: fake.Retry, Description: "EOF"},
		wasmworker.Drop("Stale", nil):        {Verdict: fake.Drop, Reason: "Stale", Description: "Stale"},
		wasmworker.Retry("Busy", io.EOF):     {Verdict: fake.Retry, Reason: "Busy", Description: "EOF"},
		wasmworker.RetryAfter(1, "", io.EOF): {Verdict: fake.Retry, Description: "EOF", RetryAfter: time.Millisecond},

		fmt.Errorf("order 7: %w", wasmworker.DeadLetter("Bad", io.EOF)): {Verdict: fake.DeadLetter, Reason: "Bad", Description: "order 7: EOF"},
	} {
		wasmworker.Handle(func(m *wasmworker.Message, _ []byte) error {
			fmt.Fprint(m, "kept")
			return err
		})
		require.Equal(t, want, fake.Run(""))
	}
}

func TestACapabilitysErrorHasAKind(t *testing.T) {
	var errs []error
	wasmworker.Handle(func(m *wasmworker.Message, _ []byte) error {
		_, fetched := m.Fetch(wasmworker.Request{URL: "https://api.example"})
		errs = []error{m.KV.Delete("key"), fetched, m.Publish(wasmworker.Publication{Queue: "q", Header: wasmworker.Header{":queue": {"other"}}})}
		return errors.Join(errs...)
	})
	require.Contains(t, fake.Run("").Description, "allow.kv")
	for i, kind := range []error{wasmworker.ErrDenied, wasmworker.ErrDenied, wasmworker.ErrInvalid} {
		require.ErrorIs(t, errs[i], kind)
	}
}
