package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/wasmworker/wasmworker/internal/chaos/script"
)

// A fault breaks something under load, checks what must hold meanwhile, and mends it.
type fault struct {
	name    string
	brokers []string
	inject  func(*round, context.Context) error
}

const fullDisk = "full-disk"

var (
	allBrokers = []string{embedded, natsServer, rabbitNode, cluster}
	remote     = []string{natsServer, rabbitNode, cluster}
	rabbits    = []string{rabbitNode, cluster}
)

var faults = []fault{
	{"kill-host", allBrokers, (*round).killHost},
	{"drain", allBrokers, (*round).drain},
	{"poison", allBrokers, (*round).poison},
	{"second-host", allBrokers, (*round).secondHost},
	{"peek", allBrokers, (*round).peek},
	{"kill-broker", []string{embedded, natsServer, rabbitNode}, (*round).killBroker},
	{"kill-leader", []string{cluster}, (*round).killLeader},
	{"memory-alarm", rabbits, (*round).memoryAlarm},
	{fullDisk, []string{embedded}, (*round).fillDisk},
	{"cut", remote, (*round).cut},
	{"slow", remote, (*round).slow},
	{"silent", remote, (*round).silence},
	{"delete-queue", allBrokers, (*round).deleteQueue},
	{"delete-dlq", allBrokers, (*round).deleteDLQ},
	{"full-queue", rabbits, (*round).fillQueue},
	{"full-dlq", rabbits, (*round).fillDLQ},
}

func pick[T any](r *round, choices ...T) T { return choices[r.random.IntN(len(choices))] }

// some picks one host, or both.
func (r *round) some() []*host { return pick(r, r.hosts[:1], r.hosts[1:], r.hosts) }

func (r *round) moment() time.Duration { return time.Duration(r.random.Int64N(int64(time.Second))) }

// steps runs one step after another, up to the first that fails.
func steps(ctx context.Context, all ...func(context.Context) error) error {
	for _, step := range all {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *round) killHost(ctx context.Context) error {
	if err := r.load(ctx); err != nil {
		return err
	}
	return r.restart(ctx, os.Kill, r.some()...)
}

// drain drains hosts. Half of the time a handler is still running when drain_timeout ends.
func (r *round) drain(ctx context.Context) error {
	hosts, from := r.some(), r.next()
	open := r.gate.shut()
	defer open()
	if pick(r, true, false) {
		err := r.await(ctx, "a handler to block", func(ctx context.Context) error {
			if r.gate.holds(hosts[0].name) {
				return nil
			}
			return errors.Join(errors.New("none has"), r.send(ctx, r.client, 0, copies(8, blocker)))
		})
		if err != nil {
			return err
		}
	}
	if err := r.load(ctx); err != nil {
		return err
	}
	if err := r.restart(ctx, syscall.SIGTERM, hosts...); err != nil {
		return err
	}
	open()
	return r.awaitVictim(ctx, from)
}

// poison sends a message among the others, and kills each host that runs it.
func (r *round) poison(ctx context.Context) error {
	defer r.gate.shut()()
	m := message{queue: pick(r, plain, ordered), poison: true, Script: script.Script{Call: "/", Reject: true}}
	from := r.next()
	if m.queue == ordered {
		m.key = "poison" + strconv.Itoa(from)
	}
	if err := r.load(ctx); err != nil {
		return err
	}
	if err := r.send(ctx, r.client, 0, []message{m}); err != nil {
		return err
	}
	// A message deep in a prefetch may kill two hosts more than it takes to pass the limit. One that was
	// redelivered before it first ran is taken to have killed one already.
	for deaths := 0; deaths <= maxDeliveries+3; deaths++ {
		var running *host
		err := r.await(ctx, "the poison to run or to end", func(context.Context) error {
			for _, h := range r.hosts {
				if r.gate.holds(h.name) {
					running = h
					return nil
				}
			}
			return unless(r.settled(from, func(m *message) bool { return m.poison }), "it has done neither")
		})
		if err != nil || running == nil {
			return errors.Join(err, unless(err != nil || deaths >= maxDeliveries, "it ended after only %d deaths", deaths))
		}
		err = steps(ctx,
			func(context.Context) error { return r.stop(running, os.Kill) },
			func(ctx context.Context) error {
				return r.await(ctx, "its call to end", func(context.Context) error { return unless(!r.gate.holds(running.name), "it is open") })
			},
			func(ctx context.Context) error { return r.start(ctx, running) })
		if err != nil {
			return err
		}
	}
	return errors.New("the poison goes on killing hosts")
}

func unless(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// secondHost starts one more host on the data folder that is in use, and ends it once it works.
func (r *round) secondHost(ctx context.Context) error {
	h, signal := &host{name: "c", wire: &wire{urls: r.site.urls}}, pick[os.Signal](r, os.Kill, syscall.SIGTERM)
	err := steps(ctx, r.load,
		func(ctx context.Context) error { return r.start(ctx, h) },
		func(ctx context.Context) error { return r.recovered(ctx, h) })
	return errors.Join(err, r.stop(h, signal))
}

// peek looks at the work queues more often than max_deliveries.
func (r *round) peek(ctx context.Context) error {
	if err := r.load(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, r.patience)
	defer cancel()
	for range maxDeliveries + 2 {
		for _, queue := range []string{plain, ordered} {
			result := r.command("", r.site.urls).Run(ctx, "", "queue", "peek", queue, "--limit", pick(r, "1", "50", "5000"))
			if err := result.Err(); err != nil && (queue != ordered || !strings.Contains(result.Stderr, "order")) {
				return err
			}
		}
	}
	return nil
}

// killBroker kills the server. The embedded one is in a host, and may be in either.
func (r *round) killBroker(ctx context.Context) error {
	if err := r.load(ctx); err != nil {
		return err
	}
	if r.site.server == nil {
		return r.restart(ctx, os.Kill, r.hosts...)
	}
	r.site.server.Kill()
	return errors.Join(r.outage(ctx, r.moment(), r.hosts...), r.site.server.Restart(ctx))
}

// killLeader kills the node that leads a queue. The hosts must work again before it is back.
func (r *round) killLeader(ctx context.Context) error {
	leader, err := r.site.nodes[0].Leader(ctx, "/", pick(r, plain, ordered, outputs))
	if err != nil {
		return err
	}
	if err := r.load(ctx); err != nil {
		return err
	}
	leader.Kill()
	return errors.Join(steps(ctx, func(ctx context.Context) error { return r.recovered(ctx, r.hosts...) }, r.probeRetries), leader.Restart(ctx))
}

func (r *round) memoryAlarm(ctx context.Context) error {
	node := pick(r, r.site.nodes...)
	err := steps(ctx, r.load,
		func(ctx context.Context) error { return node.Alarm(ctx, true) },
		func(ctx context.Context) error { return r.outage(ctx, r.moment(), r.hosts...) })
	return errors.Join(err, node.Alarm(ctx, false))
}
