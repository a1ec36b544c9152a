// Webhook delivers each message to a URL with net/http, signed, and does as the receiver's answer says.
//
//	env: {WEBHOOK_URL: https://receiver.example/hook}
//	secrets: {WEBHOOK_SECRET: "${WEBHOOK_SECRET}"}
//	allow: {http: [https://receiver.example]}
package main

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"time"

	wasmworker "github.com/wasmworker/wasmworker/sdk/go"
	"github.com/wasmworker/wasmworker/sdk/go/wasmhttp"
)

func deliver(m *wasmworker.Message, payload []byte) error {
	url, secret := os.Getenv("WEBHOOK_URL"), os.Getenv("WEBHOOK_SECRET")
	if url == "" || secret == "" {
		return errors.New("give the worker WEBHOOK_URL in env and WEBHOOK_SECRET in secrets")
	}
	request, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(payload))
	if err != nil {
		return err
	}
	signature := hmac.New(sha256.New, []byte(secret))
	signature.Write(payload)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Idempotency-Key", m.ID())
	request.Header.Set("X-Signature", fmt.Sprintf("sha256=%x", signature.Sum(nil)))

	response, err := wasmhttp.Client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	refusal := fmt.Errorf("the receiver answered %s", response.Status)
	switch code := response.StatusCode; {
	case code/100 == 2:
		return nil
	case code == http.StatusGone:
		return wasmworker.Drop("Unsubscribed", refusal)
	case code == http.StatusTooManyRequests || code == http.StatusRequestTimeout || code >= 500:
		seconds, _ := strconv.Atoi(response.Header.Get("Retry-After")) // 0 leaves the delay to the worker
		return wasmworker.RetryAfter(time.Duration(seconds)*time.Second, "ReceiverBusy", refusal)
	default:
		return wasmworker.DeadLetter("Refused", refusal)
	}
}

func init() { wasmworker.Handle(deliver) }

func main() {}
