package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	wasmworker "github.com/wasmworker/wasmworker/sdk/go"
)

// rememberSent outlasts any redelivery, and any likely replay of a dead letter.
const rememberSent = 30 * 24 * time.Hour

// mailOnce is the idempotency guard. A run first claims the invoice, until its own deadline, so that
// two copies never send at once and a run that dies blocks nothing for long. It records "sent" only
// after the mail service has said so.
func mailOnce(m *wasmworker.Message, url string, in *invoice, document []byte) error {
	key := "mail/" + in.number
	claim := time.Until(m.Deadline()) + time.Second
	claimed, err := m.KV.Add(key, []byte("sending"), claim)
	if err != nil {
		return err
	}
	if !claimed {
		state, _, err := m.KV.Get(key)
		if err != nil {
			return err
		}
		if string(state) != "sent" {
			return wasmworker.RetryAfter(claim, "MailInProgress", fmt.Errorf("another run is emailing %s", in.number))
		}
		slog.Info("already emailed", "invoice", in.number)
		return nil
	}
	if err := mail(m, url, in, document); err != nil {
		return errors.Join(err, m.KV.Delete(key))
	}
	return m.KV.Set(key, []byte("sent"), rememberSent)
}

func mail(m *wasmworker.Message, url string, in *invoice, document []byte) error {
	body, err := json.Marshal(map[string]string{
		"to": in.customer.email, "subject": "Invoice " + in.number, "text": string(document),
	})
	if err != nil {
		return err
	}
	// A host can die between the send and the record. Only the mail service can close that gap, by this key.
	header := wasmworker.Header{"Content-Type": {"application/json"}, "Idempotency-Key": {in.number}}
	if token := os.Getenv("MAIL_TOKEN"); token != "" {
		header["Authorization"] = []string{"Bearer " + token}
	}
	response, err := m.Fetch(wasmworker.Request{Method: "POST", URL: url, Header: header, Body: body})
	if err != nil {
		return fmt.Errorf("emailing %s: %w", in.number, err)
	}
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("emailing %s: the mail service answered %d", in.number, response.StatusCode)
	}
	return nil
}
