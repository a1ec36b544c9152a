package main

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/wasmworker/wasmworker/bench/internal/rig"
)

// subjects starts the subjects of a queue, as docs/nats.md has them, where its name has no odd
// character but a dot.
func subjects(queue string) string {
	return "wasmworker.queue." + strings.ReplaceAll(queue, ".", "%2E") + "."
}

// bareJetStream consumes on nats.go. A work queue takes acknowledgements only one by one, and nobody
// waits for them. Copies are pipelined, and an original is acknowledged once its copy is confirmed.
func bareJetStream(w load, settled *atomic.Int64) (stop func()) {
	conn := rig.Must(nats.Connect(w.site.url))
	js := rig.Must(jetstream.New(conn))
	stream := rig.Must(js.StreamNameBySubject(ctx, subjects(w.queue())+"in"))
	consumer := rig.Must(js.CreateOrUpdateConsumer(ctx, stream, jetstream.ConsumerConfig{
		Durable: "bare", FilterSubject: subjects(w.queue()) + "*", AckPolicy: jetstream.AckExplicitPolicy,
		MaxAckPending: 2 * w.window() * max(w.hosts, 1), MemoryStorage: w.site.name == syncing,
	}))
	finish := func(m jetstream.Msg) {
		rig.Check(m.Ack())
		settled.Add(1)
	}

	type waiting struct {
		jetstream.Msg
		confirm jetstream.PubAckFuture
	}
	line := make(chan waiting, w.window())
	handle, waiters := finish, 1
	if target := w.target(); target != "" {
		subject, header := subjects(target)+"in", nats.Header{}
		body, headers := copier(w)
		for name, value := range headers {
			header.Set(name, value.(string))
		}
		handle = func(m jetstream.Msg) {
			if isCopy(m.Data()) {
				finish(m)
				return
			}
			header["Wasmworker.Id"] = m.Headers().Values("Wasmworker.Id")
			line <- waiting{m, rig.Must(js.PublishMsgAsync(&nats.Msg{Subject: subject, Header: header, Data: body(m.Data())}))}
		}
	} else if w.handler == call {
		handle, waiters = func(m jetstream.Msg) { line <- waiting{Msg: m} }, w.handlers()
	}
	var running sync.WaitGroup
	for range waiters {
		running.Go(func() {
			for m := range line {
				if m.confirm == nil {
					get(w.url)
				} else {
					select {
					case <-m.confirm.Ok():
					case err := <-m.confirm.Err():
						rig.Check(err)
					}
				}
				finish(m)
			}
		})
	}
	// The server drops a client that is sent more than 64 MB at once.
	consuming := rig.Must(consumer.Consume(handle, jetstream.PullMaxMessages(min(w.window(), 32<<20/max(w.size, 1)))))
	return func() {
		consuming.Drain()
		<-consuming.Closed()
		close(line)
		running.Wait()
		_ = js.DeleteConsumer(ctx, stream, "bare") // of two clients, the first does
		conn.Close()
	}
}
