package guests_test

import (
	"fmt"

	"github.com/wasmworker/wasmworker/guests"
)

func ExampleInvoice() {
	fmt.Printf("%q\n", guests.Invoice()[:4])
	// Output: "\x00asm"
}
