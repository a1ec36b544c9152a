package main

import (
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/wasmworker/wasmworker/bench/internal/rig"
)

// bareLook reads the whole queue and gives it back, which is the least that a sorted page can cost.
func bareLook() (n int) {
	conn := rig.Must(amqp.Dial(*url))
	defer conn.Close()
	ch := rig.Must(conn.Channel())
	for n < *count {
		window := min(*count-n, 65535)
		rig.Check(ch.Qos(window, 0, false))
		deliveries := rig.Must(ch.Consume(dlq, "", false, false, false, false, nil))
		for range window {
			if _, open := <-deliveries; !open {
				return n
			}
			n++
		}
	}
	rig.Check(ch.Close())
	return n
}

// bareReplay moves the letters unchanged, and acknowledges each once its copy is confirmed.
func bareReplay() {
	const prefetch = 4096
	from, to := rig.Must(amqp.Dial(*url)), rig.Must(amqp.Dial(*url))
	defer from.Close()
	defer to.Close()
	in, out := rig.Must(from.Channel()), rig.Must(to.Channel())
	rig.Check(in.Qos(prefetch, 0, false))
	rig.Check(out.Confirm(false))
	confirms := out.NotifyPublish(make(chan amqp.Confirmation, prefetch))
	go func() {
		for d := range rig.Must(in.Consume(dlq, "", false, false, false, false, nil)) {
			rig.Check(out.Publish("", source, true, false, amqp.Publishing{
				DeliveryMode: amqp.Persistent, MessageId: d.MessageId, ContentType: d.ContentType, Headers: d.Headers, Body: d.Body,
			}))
		}
	}()
	for n := 1; n <= *count; n++ {
		if c := <-confirms; !c.Ack {
			rig.Check(errors.New("the broker refused a copy"))
		} else if n%256 == 0 || n == *count {
			rig.Check(in.Ack(c.DeliveryTag, true)) // both channels count from 1
		}
	}
	rig.Check(in.Close())
}
