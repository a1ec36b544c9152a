package main

import (
	"bufio"
	"bytes"
	"errors"
	"log"
	"os"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/wasmworker/wasmworker/bench/internal/rig"
	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/worker"
)

// backlog measures two things on each deep queue, since filling it takes the most time.
func backlog(l *lab, out rig.Table) {
	type figures struct{ ours, bare, sendPeak, hostPeak float64 }
	take := func(n int) (f figures) {
		w := load{site: l.site(quorum), n: n, handler: ack, own: "backlog"}
		var text bytes.Buffer
		for i, payload := 0, payloads(0); i < n; i++ {
			text.Write(append(payload(i), '\n'))
		}
		lines := l.write("lines", text.Bytes())
		rate := func(send func()) float64 {
			w.declare()
			began := time.Now()
			send()
			took := time.Since(began)
			w.site.with(func(b broker.Broker) {
				if got := left(b, w.queue()); got != n {
					log.Fatalf("%d lines made %d messages", n, got)
				}
			})
			return float64(n) / took.Seconds()
		}
		remove := func() { w.site.with(func(b broker.Broker) { rig.Check(b.DeleteQueue(ctx, w.queue())) }) }

		f.bare = rate(func() { bareSend(w, lines) })
		remove()
		f.ours = rate(func() { f.sendPeak = l.peakOf("send", w.queue(), "--lines", lines, "--broker", w.site.url) })
		h := l.startHosts(w)
		awaitCount(h.settled, n)
		f.hostPeak = rig.Peak(h.all[0].Pid)
		h.consumer().stop()
		w.verify()
		remove()
		return f
	}
	l.startHosts(load{site: l.site(quorum), handler: ack}).stop() // compiles the module
	n := scaled(1_000_000)
	tenth, full := take(n/10), take(n)

	out.Row("%d messages\tmeasured\tagainst\tratio\ttarget\t", n)
	out.Row("send --lines\t%.0f/s\t%.0f/s, a bare pipelined publisher\t%.2f×\t0.8×\t%s", full.ours, full.bare, full.ours/full.bare, rig.Met(full.ours >= 0.8*full.bare))
	memory := func(of string, at, tenth float64) {
		out.Row("peak memory of %s\t%.1f MiB\t%.1f MiB for a tenth\t%.2f×\twithin 10%%\t%s", of, at, tenth, at/tenth, rig.Met(at > 0 && at <= 1.1*tenth))
	}
	memory("send", full.sendPeak, tenth.sendPeak)
	memory("the host", full.hostPeak, tenth.hostPeak)
}

// peakOf runs a command, and returns the most MiB that it was seen to have. What the system reports at
// its end would include this process, from which it was forked.
func (l *lab) peakOf(args ...string) (peak float64) {
	var said bytes.Buffer
	cmd := l.Command(ctx, args...)
	cmd.Stderr = &said
	rig.Check(cmd.Start())
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case <-time.After(50 * time.Millisecond):
			peak = max(peak, rig.Peak(cmd.Process.Pid))
		case err := <-ended:
			if err != nil {
				log.Fatalf("%s: %v: %s", args[0], err, &said)
			}
			return peak
		}
	}
}

// bareSend publishes each line with an id and a time, and keeps a window of confirms open.
func bareSend(w load, file string) {
	const window = 4096
	conn := rig.Must(amqp.Dial(w.site.url))
	defer conn.Close()
	ch := rig.Must(conn.Channel())
	rig.Check(ch.Confirm(false))
	input := rig.Must(os.Open(file))
	defer input.Close()
	confirms := make(chan *amqp.DeferredConfirmation, window)
	go func() {
		defer close(confirms)
		for lines, queue := bufio.NewScanner(input), w.queue(); lines.Scan(); {
			confirms <- rig.Must(ch.PublishWithDeferredConfirm("", queue, true, false, amqp.Publishing{
				DeliveryMode: amqp.Persistent, MessageId: worker.NewID(), Timestamp: time.Now(), Body: lines.Bytes(),
			}))
		}
	}()
	for confirm := range confirms {
		if !confirm.Wait() {
			rig.Check(errors.New("the broker refused a line"))
		}
	}
}
