package rabbitmq

import (
	"math/bits"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/wasmworker/wasmworker/broker"
)

// A message expires only at the head of its queue, so every delay queue has one TTL. Rung n of the
// ladder holds a message for 2^n ms, and a delay is the sum of the rungs that its routing key lists:
// "12.11.to.DIGEST" waits 6,144 ms. Each rung expires into an exchange of its own name, which reads
// the next word. At "to" the message goes to the gate of its destination. A full or missing
// destination holds up that gate alone; without one it would stop the last rung for everyone.
const (
	ladderEntry = broker.InternalPrefix + "delay"
	ladderExit  = broker.InternalPrefix + "due"
	orphans     = broker.InternalPrefix + "orphans" // what found no gate

	lowestRung, highestRung = 4, 29
	// span is the furthest that a route's lowest rung is from its highest. It bounds both the bindings
	// of a rung and the rounding, which is then under 1/32.
	span     = 5
	maxDelay = 7 * 24 * time.Hour
)

// route is a way down the ladder.
type route struct {
	rungs uint32 // a bit for each, so also the delay in milliseconds
	// urgent takes a second set of rungs. A 4.x quorum queue puts priorities over 4 first, and there
	// one that is not yet due would hold back older messages that are.
	urgent bool
}

// routeFor rounds a delay up, by at most 4% or one lowest rung, to cross as few rungs as it can.
func routeFor(delay time.Duration, priority uint8) route {
	ms := uint32((delay + time.Millisecond - 1) / time.Millisecond)
	roundUp := func(shift int) uint32 { return (ms + 1<<shift - 1) >> shift << shift }
	shift := max(bits.Len32(ms)-1-span, lowestRung)
	for roundUp(shift+1) <= ms+ms/25 {
		shift++
	}
	return route{rungs: roundUp(shift), urgent: priority > 4}
}

func (r route) delay() time.Duration { return time.Duration(r.rungs) * time.Millisecond }

// steps lists the rungs from the highest.
func (r route) steps() (steps []rung) {
	for n := highestRung; n >= lowestRung; n-- {
		if r.rungs&(1<<n) != 0 {
			steps = append(steps, rung{n, r.urgent})
		}
	}
	return steps
}

func (r route) key(to broker.Address) string {
	var key strings.Builder
	for _, step := range r.steps() {
		key.WriteString(step.word() + ".")
	}
	return key.String() + "to." + digest(to)
}

// layout is the part of the ladder that the route crosses.
func (r route) layout() layout {
	l := ladderEnds()
	steps := r.steps()
	for i, step := range steps {
		l.add(step.layout())
		if i > 0 {
			l.bindings = append(l.bindings, steps[i-1].leadsTo(step))
		}
	}
	return l
}

type rung struct {
	n      int
	urgent bool
}

func (r rung) word() string {
	if r.urgent {
		return "u" + strconv.Itoa(r.n)
	}
	return strconv.Itoa(r.n)
}

func (r rung) name() string { return ladderEntry + "." + r.word() }

func (r rung) layout() layout {
	return layout{
		exchanges: []exchangeSpec{{name: r.name(), kind: broker.Topic}},
		queues:    []queueSpec{{r.name(), delayArgs(1<<r.n, r.name())}},
		bindings: []bindingSpec{
			{source: r.name(), key: "#." + r.word() + ".to.*", target: ladderExit, toExchange: true},
			{source: ladderEntry, key: r.word() + ".#", target: r.name()},
		},
	}
}

func (r rung) leadsTo(next rung) bindingSpec {
	return bindingSpec{source: r.name(), key: "#." + r.word() + "." + next.word() + ".#", target: next.name()}
}

// delayArgs make a queue that keeps an expired message until the next queue has confirmed it. That
// takes both the strategy and reject-publish.
func delayArgs(ttl int64, exchange string) amqp.Table {
	return amqp.Table{
		amqp.QueueTypeArg:        quorum,
		amqp.QueueMessageTTLArg:  ttl,
		amqp.QueueOverflowArg:    amqp.QueueOverflowRejectPublish,
		"x-dead-letter-exchange": exchange,
		"x-dead-letter-strategy": "at-least-once",
	}
}

func ladderEnds() layout {
	return layout{
		exchanges: []exchangeSpec{
			{name: orphans, kind: broker.Fanout},
			{name: ladderExit, kind: broker.Topic, args: amqp.Table{"alternate-exchange": orphans}},
			{name: ladderEntry, kind: broker.Topic},
		},
		queues:   []queueSpec{{orphans, restingArgs()}},
		bindings: []bindingSpec{{source: orphans, target: orphans}},
	}
}

func wholeLadder() layout {
	l := ladderEnds()
	for _, urgent := range []bool{false, true} {
		for n := lowestRung; n <= highestRung; n++ {
			l.add(rung{n, urgent}.layout())
			for next := max(n-span, lowestRung); next < n; next++ {
				l.bindings = append(l.bindings, rung{n, urgent}.leadsTo(rung{next, urgent}))
			}
		}
	}
	return l
}

// gateLayout is what one destination adds to the ladder.
func gateLayout(to broker.Address) layout {
	l := ladderEnds()
	args := delayArgs(0, to.Exchange)
	args["x-dead-letter-routing-key"] = to.Queue + to.Key
	l.queues = append(l.queues, queueSpec{gateName(to), args})
	l.bindings = append(l.bindings, bindingSpec{source: ladderExit, key: "#." + digest(to), target: gateName(to)})
	if to.Queue != "" {
		l.queues = append(l.queues, queueSpec{tallyName(to.Queue), restingArgs()})
	}
	return l
}
