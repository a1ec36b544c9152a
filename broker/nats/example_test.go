package nats_test

import (
	"context"
	"fmt"
	"os"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/broker/nats"
)

func ExampleOpenEmbedded() {
	check := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)

	b, err := nats.OpenEmbedded(ctx, dir, nil)
	check(err)
	defer b.Close()
	check(b.CreateQueue(ctx, broker.Queue{Name: "greetings"}))
	check(<-b.Publish(ctx, broker.Publication{
		To:      broker.Address{Queue: "greetings"},
		Message: broker.Message{Body: []byte("hello")},
	}))

	sub, err := b.Subscribe(ctx, "greetings", broker.SubscribeOptions{Prefetch: 1})
	check(err)
	d := <-sub.Deliveries()
	fmt.Printf("%s\n", d.Body)
	sub.Ack(d)
	check(sub.Close(ctx))
	// Output: hello
}
