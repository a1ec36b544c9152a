package wasmworker_test

import (
	"errors"
	"fmt"

	wasmworker "github.com/wasmworker/wasmworker/sdk/go"
	"github.com/wasmworker/wasmworker/sdk/go/wasmworkertest"
)

func ExampleHandleWithOutput() {
	type order struct{ Quantity, Cents int }

	// In a module, this is the end of init.
	wasmworker.HandleWithOutput(func(_ *wasmworker.Message, o order) (int, error) {
		if o.Quantity < 1 {
			return 0, wasmworker.DeadLetter("BadQuantity", errors.New("nothing was ordered"))
		}
		return o.Quantity * o.Cents, nil
	})

	fmt.Println(wasmworkertest.Run(`{"Quantity":3,"Cents":250}`).Output)
	fmt.Println(wasmworkertest.Run(`{"Quantity":0}`).Reason)
	fmt.Println(wasmworkertest.Run(`{"Quantity":"many"}`).Reason)
	// Output:
	// 750
	// BadQuantity
	// InvalidPayload
}
