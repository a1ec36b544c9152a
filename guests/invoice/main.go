// Invoice renders the invoice that a message names, such as {"InvoiceId":7}, as its output. If the
// worker's env has a MAIL_URL it also emails the invoice, once, however often the message arrives.
package main

import (
	"errors"
	"os"

	wasmworker "github.com/wasmworker/wasmworker/sdk/go"
)

type request struct {
	InvoiceID int `json:"InvoiceId"`
}

func handle(m *wasmworker.Message, r request) error {
	invoice, err := lookUp(r.InvoiceID, m.Attempt())
	if errors.Is(err, errUnknown) {
		return wasmworker.DeadLetter("UnknownInvoice", err)
	}
	if err != nil {
		return wasmworker.Retry("LedgerBusy", err)
	}
	document := render(invoice)
	if url := os.Getenv("MAIL_URL"); url != "" {
		if err := mailOnce(m, url, invoice, document); err != nil {
			return err
		}
	}
	_, err = m.Write(document)
	return err
}

func init() { wasmworker.Handle(handle) }

func main() {}
