package rabbitmq

import (
	"sync"
	"time"

	"github.com/wasmworker/wasmworker/broker"
)

// destination is what the driver remembers of one queue, or of one key of an exchange.
type destination struct {
	looking sync.Mutex // held by the one look that is not shared

	mu sync.Mutex

	// What the broker was seen to have. Any failure wipes these.
	routes  map[route]checkedRoute
	facts   *facts
	tallied time.Time // when the last tally message that this Broker sent expires

	subscribers int
	timeout     timeout
	retries     retries
}

func (b *Broker) destination(to broker.Address) *destination {
	b.mu.Lock()
	defer b.mu.Unlock()
	d := b.destinations[to]
	if d == nil {
		d = new(destination)
		b.destinations[to] = d
	}
	return d
}

func (b *Broker) queueState(queue string) *destination {
	return b.destination(broker.Address{Queue: queue})
}

// distrust forgets what the broker was seen to have for an address.
func (b *Broker) distrust(to broker.Address) {
	b.mu.Lock()
	d := b.destinations[to]
	b.mu.Unlock()
	if d != nil {
		d.with(d.distrust)
	}
}

// forget drops what is remembered of a queue that does not exist.
func (b *Broker) forget(queue string) {
	to := broker.Address{Queue: queue}
	b.mu.Lock()
	defer b.mu.Unlock()
	if d := b.destinations[to]; d != nil {
		d.with(func() {
			if d.distrust(); d.subscribers == 0 {
				delete(b.destinations, to)
			}
		})
	}
}

func (b *Broker) connectionLost() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, d := range b.destinations {
		d.with(func() {
			d.distrust()
			d.retries.disturbed = d.retries.unseen > 0
		})
	}
}

func (d *destination) distrust() { d.routes, d.facts, d.tallied = nil, nil, time.Time{} }

func (d *destination) with(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
}
