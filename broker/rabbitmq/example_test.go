package rabbitmq_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"time"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/broker/rabbitmq"
)

func ExampleOpen() {
	ctx := context.Background()
	b, err := rabbitmq.Open(ctx, rabbitmq.Options{URLs: []string{"amqp://guest:guest@localhost:5672/"}})
	if err != nil {
		log.Fatal(err)
	}
	defer b.Close()

	err = b.CreateQueue(ctx, broker.Queue{Name: "invoices"})
	if err == nil {
		err = <-b.Publish(ctx, broker.Publication{
			To:      broker.Address{Queue: "invoices"},
			Delay:   2 * time.Second,
			Message: broker.Message{Body: []byte(`{"InvoiceId":7}`)},
		})
	}
	fmt.Println(err)
}

func ExampleDefinitions() {
	file, err := rabbitmq.Definitions("amqp://localhost/billing",
		[]broker.Queue{{Name: "invoices", Retries: true}},
		[]rabbitmq.Binding{{Queue: "invoices", Exchange: "amq.topic", Key: "invoice.*"}})
	if err != nil {
		log.Fatal(err)
	}
	var definitions struct {
		Queues []struct{ Name, VHost string }
	}
	if err := json.Unmarshal(file, &definitions); err != nil {
		log.Fatal(err)
	}
	fmt.Println(definitions.Queues[0])
	// Output: {invoices billing}
}
