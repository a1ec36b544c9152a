package main

import (
	"log"

	amqp "github.com/rabbitmq/amqp091-go"
)

// bareLook reads the whole queue and gives it back, which is the least that a sorted page can cost.
func bareLook() (n int) {
	conn := must(amqp.Dial(*url))
	defer conn.Close()
	ch := must(conn.Channel())
	for n < *count {
		window := min(*count-n, 65535)
		check(ch.Qos(window, 0, false))
		deliveries := must(ch.Consume(dlq, "", false, false, false, false, nil))
		for range window {
			if _, open := <-deliveries; !open {
				return n
			}
			n++
		}
	}
	check(ch.Close())
	return n
}

// bareReplay moves the letters unchanged, and acknowledges each once its copy is confirmed.
func bareReplay() {
	const prefetch = 4096
	from, to := must(amqp.Dial(*url)), must(amqp.Dial(*url))
	defer from.Close()
	defer to.Close()
	in, out := must(from.Channel()), must(to.Channel())
	check(in.Qos(prefetch, 0, false))
	check(out.Confirm(false))
	confirms := out.NotifyPublish(make(chan amqp.Confirmation, prefetch))
	go func() {
		for d := range must(in.Consume(dlq, "", false, false, false, false, nil)) {
			check(out.Publish("", source, true, false, amqp.Publishing{
				DeliveryMode: amqp.Persistent, MessageId: d.MessageId, ContentType: d.ContentType, Headers: d.Headers, Body: d.Body,
			}))
		}
	}()
	for n := 1; n <= *count; n++ {
		if c := <-confirms; !c.Ack {
			log.Fatal("the broker refused a copy")
		} else if n%256 == 0 || n == *count {
			check(in.Ack(c.DeliveryTag, true)) // both channels count from 1
		}
	}
	check(in.Close())
}
