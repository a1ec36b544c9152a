package rabbitmq

import (
	"fmt"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/wasmworker/wasmworker/broker"
)

// A tap is an AMQP consumer whose deliveries come straight from the frames, as many at a time as one
// read has brought. The client library still starts it, cancels it and tells of its end. Its own way of
// delivering, through two goroutines, costs more than all that a fast worker does with a message.
type tap struct {
	ch    *channel
	tag   string
	ready chan struct{} // there may be something to take
	ended chan struct{} // closed when it is cancelled, by either side, or its channel is closed

	brake *brake // or nil; only the connection's reader uses it

	mu      sync.Mutex
	arrived []taken
}

// taken is a delivery that a consumer holds.
type taken struct {
	*broker.Delivery
	arrival
	key string // the routing key that it came by
}

// tap starts a consumer that may hold so many deliveries. If it is to have a brake, passed says how many of
// those that were taken from it still wait for someone.
func (ch *channel) tap(queue string, prefetch int, args amqp.Table, passed func() int) (*tap, error) {
	if err := ch.Qos(prefetch, 0, false); err != nil {
		return nil, ch.explain(err)
	}
	r := &ch.conn.wire.frames.receiver
	// A quorum queue returns the messages of a channel's consumers in the order of their tags.
	t := &tap{ch: ch, tag: fmt.Sprintf("wasmworker-%012d", r.serial.Add(1)), ready: make(chan struct{}, 1), ended: make(chan struct{})}
	if passed != nil {
		t.brake = &brake{waiting: func() int {
			t.mu.Lock()
			defer t.mu.Unlock()
			return len(t.arrived) + passed()
		}}
	}
	r.taps.Store(t.tag, t)
	source, err := ch.Consume(queue, t.tag, false, false, false, false, args)
	if err != nil {
		r.taps.Delete(t.tag)
		return nil, ch.explain(err)
	}
	go func() {
		for range source {
		}
		r.taps.Delete(t.tag)
		close(t.ended)
	}()
	return t, nil
}

func (t *tap) put(all []taken) {
	if t.brake != nil {
		bytes := 0
		for _, m := range all { // while they are still the reader's
			bytes += len(m.Body)
		}
		defer t.brake.apply(len(all), bytes)
	}
	t.mu.Lock()
	t.arrived = append(t.arrived, all...)
	t.mu.Unlock()
	select {
	case t.ready <- struct{}{}:
	default:
	}
}

func (t *tap) take() (arrived []taken) {
	t.mu.Lock()
	defer t.mu.Unlock()
	arrived, t.arrived = t.arrived, nil
	return arrived
}

// cancel ends the consumer, and takes the last of its deliveries. All stay unacknowledged on the channel.
func (t *tap) cancel() ([]taken, error) {
	if err := t.ch.Cancel(t.tag, false); err != nil {
		return nil, t.ch.explain(err)
	}
	return t.take(), nil
}
