package worker_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/broker/nats"
	"github.com/wasmworker/wasmworker/worker"
)

// A handler in plain Go, on the embedded broker.
func Example() {
	ctx := context.Background()
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	dir, err := os.MkdirTemp("", "example-")
	check(err)
	defer os.RemoveAll(dir)
	b, err := nats.OpenEmbedded(ctx, dir, nil)
	check(err)
	defer b.Close()

	greeted := make(chan string)
	w, err := worker.New(b, worker.HandlerFunc(func(_ context.Context, m *abi.Message) (abi.Result, error) {
		greeted <- string(m.Payload)
		return abi.Result{Verdict: abi.Ack}, nil
	}), worker.DefaultConfig("greetings"))
	check(err)
	check(w.Start(ctx))
	defer w.Drain(ctx)

	check(<-b.Publish(ctx, broker.Publication{To: broker.Address{Queue: "greetings"}, Message: broker.Message{Body: []byte(`"hello"`)}}))
	fmt.Println(<-greeted)
	// Output: "hello"
}
