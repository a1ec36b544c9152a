package main

import (
	"cmp"
	"fmt"
	"log"
	"runtime"
	"slices"
	"time"

	"github.com/wasmworker/wasmworker/bench/internal/rig"
	"github.com/wasmworker/wasmworker/broker"
)

// A consumer is at work on a load.
type consumer struct {
	settled func() int // how many deliveries so far
	pids    []int
	stop    func()
}

// A contender is one way to work a load off, with the figures of its runs.
type contender struct {
	load
	name  string
	start func(load) consumer

	rates, cpu, brokerCPU []float64 // messages a second, and microseconds a message
}

// race runs the contenders in turn, forwards and then backwards, so that a drift meets them all alike.
func race(usualRounds int, contenders ...*contender) {
	for range cmp.Or(*rounds, usualRounds) {
		for _, c := range contenders {
			c.fill()
			c.run()
		}
		slices.Reverse(contenders)
	}
}

// open starts the contender, and connects to its broker. A host must be the first at an embedded one.
func (c *contender) open() (consumer, broker.Broker) {
	if c.site.name == embedded {
		return c.start(c.load), c.site.open()
	}
	b := c.site.open()
	left(b, c.queue()) // a driver's first look learns the queue's type
	return c.start(c.load), b
}

// run works off a queue that has been filled.
func (c *contender) run() {
	runtime.GC()
	at, b := c.open()
	used := func() (client, server float64) {
		for _, pid := range at.pids {
			client += rig.CPU(pid)
		}
		return client, rig.CPU(c.site.pid)
	}

	all := c.deliveries()
	count, from, to := c.yardstick(at, b)
	first, began := 0, time.Now()
	if c.handler != compute { // which on one core answers too late to tell the time by
		count() // the first question is slow
		first, began = awaitCount(count, from)
	}
	clientBefore, serverBefore := used()
	last, ended := awaitCount(count, to)
	client, server := used()
	if first >= to {
		log.Fatalf("%s was over before the clock started; raise -scale", c.name)
	}
	awaitCount(count, all)
	awaitCount(at.settled, all)
	rig.Check(b.Close())
	at.stop()
	c.verify()

	messages := float64(last-first) * float64(c.n) / float64(all)
	rate := messages / ended.Sub(began).Seconds()
	client, server = (client-clientBefore)*1e6/messages, (server-serverBefore)*1e6/messages
	c.rates, c.cpu, c.brokerCPU = append(c.rates, rate), append(c.cpu, client), append(c.brokerCPU, server)
	if *verbose {
		log.Printf("%-12s %-8s %7.0f/s for %.2f s; CPU a message: client %.1f µs, broker %.1f µs; processes %v",
			c.name, c.site.name, rate, ended.Sub(began).Seconds(), client, server, at.pids)
	}
}

// yardstick returns how progress is counted, and the part of it that is timed. Where it can, it asks the
// broker, which disturbs every contender alike. A middle part stands for the whole only if it is long beside
// what a client holds: otherwise much of the work falls before the clock starts.
func (w load) yardstick(at consumer, b broker.Broker) (count func() int, from, to int) {
	all, held := w.deliveries(), (w.window()+w.handlers())*max(w.hosts, 1)
	gone := func() int { return all - left(b, w.queue()) }
	switch onNATS := w.site.queueType == ""; {
	case w.handler == retry && onNATS: // copies come back, so what is left says nothing until the end
		return func() int {
			if n := at.settled(); n < all {
				return n
			}
			return gone()
		}, 0, all
	case onNATS: // it takes acknowledgements faster than it removes messages, and that is part of the work
		return gone, 0, all
	case w.ordered:
		return at.settled, all / 10, all - all/10
	case w.handler != retry && w.handler != compute && all >= 5*held:
		return gone, held + all/20, all - all/20
	}
	return at.settled, 0, all
}

// awaitCount returns when a count has reached a goal. To ask costs time, so it asks seldom
// until the goal is near.
func awaitCount(count func() int, goal int) (n int, at time.Time) {
	const least, most, patience = 4 * time.Millisecond, 500 * time.Millisecond, time.Minute
	last, moved, pause := -1, time.Now(), least
	for {
		asked := time.Now()
		n = count()
		if at = asked.Add(time.Since(asked) / 2); n >= goal {
			return n, at
		}
		pause = min(3*pause, most)
		if n > last {
			if last >= 0 { // half of the time that the rest should take
				pause = min(pause, at.Sub(moved)*time.Duration(goal-n)/time.Duration(2*(n-last)))
			}
			last, moved = n, at
		} else if pause = min(pause, 5*least); at.Sub(moved) > patience {
			log.Fatalf("stuck at %d of %d", n, goal)
		}
		time.Sleep(max(pause, least))
	}
}

func (c *contender) rate() float64 { return rig.Median(c.rates) }

// costs is the CPU time of a message in the client and, where it is known, in the broker.
func (c *contender) costs() string {
	if c.site.pid == 0 {
		return fmt.Sprintf("%.1f", rig.Median(c.cpu))
	}
	return fmt.Sprintf("%.1f + %.1f", rig.Median(c.cpu), rig.Median(c.brokerCPU))
}

const rateColumns = "\tmsg/s\tCPU, µs (+ broker)\tagainst\tmsg/s\tCPU, µs (+ broker)\tratio (rounds)\ttarget\t"

// compare prints a row under rateColumns. The ratio is the median of the rounds', so that it compares
// runs that were close in time. A target of 0 is none.
func compare(out rig.Table, name string, ours, theirs *contender, target float64) {
	ratios := make([]float64, len(ours.rates))
	for i := range ratios {
		ratios[i] = ours.rates[i] / theirs.rates[i]
	}
	ratio, verdict := rig.Median(ratios), "\t"
	if target > 0 {
		verdict = fmt.Sprintf("%g×\t%s", target, rig.Met(ratio >= target))
	}
	out.Row("%s\t%.0f\t%s\t%s\t%.0f\t%s\t%.2f× (%.2f–%.2f)\t%s", name, ours.rate(), ours.costs(),
		theirs.name, theirs.rate(), theirs.costs(), ratio, slices.Min(ratios), slices.Max(ratios), verdict)
}
