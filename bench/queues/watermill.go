package main

import (
	"sync/atomic"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill-amqp/v3/pkg/amqp"
	"github.com/ThreeDotsLabs/watermill/message"
	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/wasmworker/wasmworker/bench/internal/rig"
)

// inWatermill is Watermill's router with a native handler that does nothing. It gets the bare client's
// prefetch, since its own default of 1 would make it no contest.
func inWatermill(w load) consumer {
	config := amqp.NewDurableQueueConfig(w.site.url)
	config.Consume.Qos.PrefetchCount = w.window()
	config.TopologyBuilder = declared{}
	subscriber := rig.Must(amqp.NewSubscriber(config, watermill.NopLogger{}))
	router := rig.Must(message.NewRouter(message.RouterConfig{}, watermill.NopLogger{}))
	var settled atomic.Int64
	router.AddNoPublisherHandler("noop", w.queue(), subscriber, func(*message.Message) error {
		settled.Add(1)
		return nil
	})
	go func() { rig.Check(router.Run(ctx)) }()
	return inProcess(&settled, func() {
		time.Sleep(250 * time.Millisecond) // for its last acknowledgements
		rig.Check(router.Close())
	})
}

// declared leaves the queue with the arguments that it has.
type declared struct{ *amqp.DefaultTopologyBuilder }

func (declared) BuildTopology(*amqp091.Channel, amqp.BuildTopologyParams, amqp.Config, watermill.LoggerAdapter) error {
	return nil
}
