package wasmworkertest_test

import (
	"fmt"

	wasmworker "github.com/wasmworker/wasmworker/sdk/go"
	"github.com/wasmworker/wasmworker/sdk/go/wasmworkertest"
)

func ExampleHost() {
	wasmworker.Handle(func(m *wasmworker.Message, payload []byte) error {
		if first, err := m.KV.Add(m.ID(), nil, 0); !first {
			return err
		}
		return m.Publish(wasmworker.Publication{Queue: "next", Priority: 3, Body: payload})
	})

	host := wasmworkertest.Host{KV: map[string]string{}}
	for range 2 {
		for _, p := range host.Run(wasmworkertest.Message{ID: "1", Payload: "hello"}).Published {
			fmt.Println(p.Queue, p.Priority, string(p.Body))
		}
	}
	fmt.Println(wasmworkertest.Run("no store").Verdict)
	// Output:
	// next 3 hello
	// retry
}
