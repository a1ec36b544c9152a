// Package guests holds the example handlers, one a folder. The invoice example is also here in
// compiled form, so that the demo needs no compiler.
package guests

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"io"
)

//go:generate go run ./internal/pack

//go:embed invoice.wasm.gz
var invoice []byte

// Invoice returns the module of the invoice example. Of the payloads {"InvoiceId":1} to
// {"InvoiceId":2000}, 40 are unknown (the multiples of 50), 80 retry once and 20 retry twice.
func Invoice() []byte {
	packed, err := gzip.NewReader(bytes.NewReader(invoice))
	if err != nil {
		panic(err) // it is embedded, and tested
	}
	module, err := io.ReadAll(packed)
	if err != nil {
		panic(err)
	}
	return module
}
