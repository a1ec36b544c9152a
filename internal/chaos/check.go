package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/internal/chaos/script"
)

// The limits of every worker.
const (
	maxRequeues   = 3
	maxDeliveries = 3
)

// A message is one that the rig sent. Its number is its place in the order of sending.
type message struct {
	script.Script
	queue     string
	key       string // "" if it is not ordered
	malformed bool   // its body is not JSON
	poison    bool   // the rig kills each host that runs it
	confirmed bool   // if not, it may or may not arrive, and at any time
	forfeit   bool   // the rig deletes its queue, perhaps with the message in it
}

func (m *message) owed() bool { return m.confirmed && !m.forfeit }

// An ending is an output or a dead letter.
type ending struct {
	n       int
	reason  string // "" for an output
	attempt int
	at      int64 // when the handler ran, in microseconds
	damaged bool  // it cannot be read, or lacks the message's bytes
}

// expected returns the reason and the attempt with which a message must end.
func (m *message) expected() (reason string, attempt int) {
	switch {
	case m.malformed:
		return abi.ReasonInvalidMessage, 1
	case m.poison:
		return abi.ReasonDeliveryLimit, 1
	case m.Fails > maxRequeues:
		return abi.ReasonAttemptLimit, maxRequeues + 1
	case m.Reject:
		return script.Rejected, m.Fails + 1
	}
	return "", m.Fails + 1
}

// A breach is a kind of broken promise.
type breach string

const (
	lost        breach = "lost"
	outOfOrder  breach = "out of order"
	pastLimit   breach = "past the requeue limit"
	innocent    breach = "innocent, yet DeliveryLimitReached"
	wrongEnding breach = "wrong ending"
)

var breaches = []breach{lost, outOfOrder, pastLimit, innocent, wrongEnding}

// An account says what became of the messages of a round.
type account struct {
	confirmed, outputs, deadLetters int // the last two count each confirmed message once
	forfeited                       int // went with a queue that the rig deleted
	duplicates                      int // endings beyond a message's first
	reruns                          int // those of the duplicates that a further run of the handler made
	breaches                        map[breach][]string
}

func (a *account) breach(kind breach, format string, args ...any) {
	a.breaches[kind] = append(a.breaches[kind], fmt.Sprintf(format, args...))
}

// check accounts for every message. It is pure, and does not depend on the order of the endings.
func check(messages []message, endings []ending) account {
	a := account{breaches: map[breach][]string{}}
	ends := make([]int, len(messages))
	runs, seen := map[string][]ending{}, make(map[ending]bool, len(messages))
	for _, e := range endings {
		if e.damaged || e.n < 0 || e.n >= len(messages) {
			a.breach(wrongEnding, "damaged, or of no message that was sent: %+v", e)
			continue
		}
		m := &messages[e.n]
		a.checkEnding(m, e)
		switch ends[e.n]++; {
		case ends[e.n] > 1:
			if a.duplicates++; !seen[e] {
				a.reruns++
			}
		case m.confirmed && e.reason == "":
			a.outputs++
		case m.confirmed:
			a.deadLetters++
		}
		if seen[e] = true; m.key != "" && m.confirmed {
			runs[m.key] = append(runs[m.key], e)
		}
	}

	place, length := make([]int, len(messages)), map[string]int{}
	for n := range messages {
		m := &messages[n]
		if !m.confirmed {
			continue
		}
		switch a.confirmed++; {
		case ends[n] > 0:
			length[m.key]++
			place[n] = length[m.key]
		case m.forfeit:
			a.forfeited++
		default:
			a.breach(lost, "%+v", *m)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(runs)) {
		a.checkOrder(key, runs[key], place, length[key])
	}
	return a
}

func (a *account) checkEnding(m *message, e ending) {
	reason, attempt := m.expected()
	switch {
	case e.attempt > maxRequeues+1:
		a.breach(pastLimit, "attempt %d of %+v", e.attempt, *m)
	case e.reason == abi.ReasonDeliveryLimit && !m.poison:
		a.breach(innocent, "%+v", *m)
	case m.poison && e.reason == script.Rejected: // a duplicate that ran once the rig had stopped killing
	case e.reason != reason || e.attempt != attempt:
		a.breach(wrongEnding, "%q at attempt %d, and not %q at %d: %+v", e.reason, e.attempt, reason, attempt, *m)
	}
}

// checkOrder checks the runs of one key, whose messages have the places 1 to last. The key may go back,
// as it does after a death, but must then pass through every later message again: 1 2 3 2 3 4 is in
// order, and neither 1 2 3 2 4 nor a final 1 2 3 2 is.
func (a *account) checkOrder(key string, runs []ending, place []int, last int) {
	slices.SortFunc(runs, func(x, y ending) int { return cmp.Or(cmp.Compare(x.at, y.at), cmp.Compare(x.n, y.n)) })
	at := 0
	for i, e := range runs {
		if place[e.n] > at+1 || i == len(runs)-1 && place[e.n] != last {
			var around []string
			for _, near := range runs[max(i-4, 0):min(i+3, len(runs))] {
				around = append(around, fmt.Sprintf("%d (%s)", place[near.n], clock(near.at)))
			}
			a.breach(outOfOrder, "key %s, message %d, at place %d of %d: ran %v", key, e.n, place[e.n], last, around)
		}
		at = place[e.n]
	}
}
