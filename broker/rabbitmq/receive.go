package rabbitmq

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

var errMalformed = errors.New("the broker sent a delivery that is not valid AMQP")

// A receiver puts the deliveries of taps together from their frames: a method, a header, and as many
// as the body needs. Those of different channels may alternate.
type receiver struct {
	taps   sync.Map // by consumer tag
	serial atomic.Uint64

	// Only the connection's reader uses the rest.
	parcels  map[uint16]*parcel // by channel
	batch    []taken            // whole, and not yet in their tap
	batchFor *parcel
}

// A parcel is the delivery that is under way on a channel. Within a batch it keeps the last one's texts,
// which the next is likely to repeat.
type parcel struct {
	amqp.Delivery
	tap     *tap
	channel uint16
	awaited byte // the type of the next frame, or 0 between deliveries
	missing int  // bytes of the body
}

// parcel returns the delivery on a channel that waits for a type of frame, or nil.
func (r *receiver) parcel(channel uint16, kind byte) *parcel {
	if p := r.parcels[channel]; p != nil && p.awaited == kind {
		return p
	}
	return nil
}

// begin reports whether a method frame starts a delivery to a tap.
func (r *receiver) begin(channel uint16, payload []byte) (bool, error) {
	const basicDeliver = 60<<16 | 60
	in := decoder{rest: payload}
	if in.number(4) != basicDeliver {
		return false, nil
	}
	p, tag := r.parcels[channel], in.short()
	if p == nil || p.tap.tag != string(tag) {
		t, found := r.taps.Load(string(tag))
		if delete(r.parcels, channel); !found {
			return false, nil
		}
		p = &parcel{tap: t.(*tap), channel: channel}
		r.parcels[channel] = p
	}
	p.DeliveryTag, p.Redelivered = in.number(8), in.number(1)&1 != 0
	p.Exchange, p.RoutingKey = in.text(p.Exchange), in.text(p.RoutingKey)
	p.awaited = contentHeader
	return true, in.err
}

// describe takes a content header that is sound, or has been mended.
func (r *receiver) describe(p *parcel, payload []byte) error {
	in := decoder{rest: payload}
	in.take(4) // the class and the weight
	size, flags := in.number(8), in.number(2)
	has := func() bool {
		flags <<= 1
		return flags&(1<<16) != 0
	}
	text := func(field *string) {
		if has() {
			*field = in.text(*field)
		} else {
			*field = ""
		}
	}
	number := func(bytes uint64) (n uint64, present bool) {
		if present = has(); present {
			n = in.number(bytes)
		}
		return n, present
	}
	text(&p.ContentType)
	text(&p.ContentEncoding)
	if p.Headers = nil; has() {
		p.Headers = in.table()
	}
	number(1) // the delivery mode
	priority, _ := number(1)
	text(&p.CorrelationId)
	text(&p.ReplyTo)
	text(&p.Expiration)
	text(&p.MessageId)
	p.Priority, p.Timestamp = uint8(priority), time.Time{}
	if seconds, present := number(8); present {
		p.Timestamp = time.Unix(int64(seconds), 0)
	}
	text(&p.Type)
	text(&p.UserId)
	text(&p.AppId)
	if in.err != nil || size > maxMessage {
		return errMalformed
	}
	p.Body, p.missing, p.awaited = make([]byte, size), int(size), contentBody
	r.filled(p, 0)
	return nil
}

// room returns where the next bytes of the body go.
func (p *parcel) room(size int) ([]byte, error) {
	if size > p.missing {
		return nil, errMalformed
	}
	return p.Body[len(p.Body)-p.missing:][:size], nil
}

func (r *receiver) filled(p *parcel, size int) {
	if p.missing -= size; p.missing > 0 {
		return
	}
	if r.batchFor != p {
		r.flush()
	}
	r.batch, r.batchFor = append(r.batch, decode(&p.Delivery)), p
	p.Body, p.Headers, p.awaited = nil, nil, 0
}

// flush is due before the reader waits, and before the client library sees a later frame.
func (r *receiver) flush() {
	p := r.batchFor
	if p == nil {
		return
	}
	p.tap.put(r.batch)
	clear(r.batch)
	r.batch, r.batchFor = r.batch[:0], nil
	if p.awaited == 0 && r.parcels[p.channel] == p {
		delete(r.parcels, p.channel)
	}
}
