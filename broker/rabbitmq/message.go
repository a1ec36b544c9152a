package rabbitmq

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/wasmworker/wasmworker/broker"
)

// The driver's own headers.
const (
	headerExchange    = "wasmworker-exchange"    // where the message was first published,
	headerRoutingKey  = "wasmworker-routing-key" // and under which key
	headerDelayed     = "wasmworker-delayed"     // the Broker that sent it through the ladder
	headerRedelivered = "wasmworker-redelivered" // it is a copy of a redelivered message
	headerPacked      = "wasmworker-packed-headers"
	headerDropped     = "wasmworker-dropped-headers"
)

const deliveryCount, acquiredCount = "x-delivery-count", "x-acquired-count"

// fromBroker reports whether a header is the broker's record of one message's travels. On a copy it
// would miscount it, or have it held as a dead-letter cycle.
func fromBroker(name string) bool {
	return name == deliveryCount || name == acquiredCount || deathRecord(name)
}

func deathRecord(name string) bool {
	return name == "x-death" || strings.HasPrefix(name, "x-first-death-") || strings.HasPrefix(name, "x-last-death-")
}

func leftOut(name string) bool {
	switch name {
	case "CC", "BCC", headerExchange, headerRoutingKey, headerDelayed, headerRedelivered:
		return true
	}
	return fromBroker(name)
}

// arrival is what a delivery tells the driver and not its caller.
type arrival struct {
	returned  bool   // the broker says that it has delivered it before
	returns   int    // how often a quorum queue has had it back
	delayedBy string // the id of the Broker that delayed it, or ""
}

func decode(raw *amqp.Delivery) taken {
	d := &broker.Delivery{Tag: raw.DeliveryTag, Redelivered: raw.Redelivered, Message: broker.Message{
		ID: raw.MessageId, CorrelationID: raw.CorrelationId, ContentType: raw.ContentType, ContentEncoding: raw.ContentEncoding,
		Type: raw.Type, ReplyTo: raw.ReplyTo, AppID: raw.AppId, Priority: raw.Priority, Timestamp: raw.Timestamp,
		Exchange: raw.Exchange, RoutingKey: raw.RoutingKey, Body: raw.Body,
	}}
	a := arrival{returned: raw.Redelivered}
	headers := raw.Headers
	for name, value := range headers {
		switch name {
		case headerExchange:
			d.Exchange = broker.HeaderText(value)
		case headerRoutingKey:
			d.RoutingKey = broker.HeaderText(value)
		case headerDelayed:
			a.delayedBy = broker.HeaderText(value)
		case headerRedelivered:
			d.Redelivered = true
		case deliveryCount, acquiredCount:
			// On a first delivery it is a leftover from another program's copy.
			if count, _ := value.(int64); raw.Redelivered {
				a.returns = max(a.returns, int(count))
			}
		default:
			continue
		}
		delete(headers, name)
	}
	if len(headers) > 0 {
		d.Headers = headers
	}
	// Anyone can write those two headers, and a copy must stay possible.
	d.Exchange, d.RoutingKey = d.Exchange[:min(len(d.Exchange), maxShort)], d.RoutingKey[:min(len(d.RoutingKey), maxShort)]
	return taken{d, a, raw.RoutingKey}
}

// outgoing is a publication as it goes on the wire.
type outgoing struct {
	amqp.Publishing
	exchange, key string
	to            broker.Address
	size          int // of the body and the headers
	delayed       bool
	safeAt        *time.Time // see youth
}

// encode checks everything for which the client library or the broker would close the connection.
// marks are headers of the driver's own to add.
func encode(p *broker.Publication, marks amqp.Table, frameSize int) (outgoing, error) {
	o := outgoing{to: p.To, size: len(p.Body), exchange: p.To.Exchange, key: p.To.Key, Publishing: amqp.Publishing{
		DeliveryMode: amqp.Persistent, MessageId: p.ID, CorrelationId: p.CorrelationID,
		ContentType: p.ContentType, ContentEncoding: p.ContentEncoding, Type: p.Type, ReplyTo: p.ReplyTo,
		AppId: p.AppID, Priority: p.Priority, Timestamp: p.Timestamp, Body: p.Body,
	}}
	var err error
	if p.To.Queue != "" || p.To.Exchange == "" {
		o.to = broker.Address{Queue: cmp.Or(p.To.Queue, p.To.Key)}
		o.exchange, o.key = "", o.to.Queue
		err = checkName("queue", o.key)
	} else {
		err = cmp.Or(checkName("exchange", o.exchange), checkShort("routing key", o.key))
	}
	size := 14 + 4 + 1 // the fixed fields, the size of the headers, and the delivery mode
	for _, property := range [...][2]string{
		{"id", p.ID}, {"correlation id", p.CorrelationID}, {"content type", p.ContentType},
		{"content encoding", p.ContentEncoding}, {"type", p.Type}, {"reply-to", p.ReplyTo}, {"app id", p.AppID},
	} {
		if value := property[1]; value != "" {
			err = cmp.Or(err, checkShort(property[0], value))
			size += 1 + len(value)
		}
	}
	if p.Priority > 0 {
		size++
	}
	if !p.Timestamp.IsZero() {
		size += 8
	}
	if p.ReplyTo == "amq.rabbitmq.reply-to" {
		err = fmt.Errorf("reply-to %s is %w: this sender takes no replies", p.ReplyTo, broker.ErrInvalid)
	}
	if err != nil {
		return o, err
	}

	exchange, key := p.Exchange, p.RoutingKey
	if exchange == "" && key == "" {
		exchange, key = o.exchange, o.key
	}
	rerouted := p.Delay > 0 || exchange != o.exchange || key != o.key
	if !rerouted && len(p.Headers)+len(marks) == 0 {
		return o, nil
	}
	o.Headers = make(amqp.Table, len(p.Headers)+len(marks)+2)
	if rerouted {
		o.Headers[headerExchange], o.Headers[headerRoutingKey] = exchange, key
	}
	for name, value := range marks {
		o.Headers[name] = value
	}
	for name, value := range p.Headers {
		if !leftOut(name) {
			o.Headers[name] = value
		}
	}
	size, err = encodeHeaders(o.Headers, size, frameSize)
	o.size += size
	return o, err
}

// encodeHeaders converts headers in place, and holds them to the limits that mend holds deliveries to.
func encodeHeaders(headers amqp.Table, properties, frameSize int) (int, error) {
	own, all := properties, properties
	for name, value := range headers {
		value, size, err := field(value, 0)
		if err = cmp.Or(err, checkShort("its name", name)); err != nil {
			return 0, fmt.Errorf("header %.40q: %w", name, err)
		}
		headers[name] = value
		size += 1 + len(name)
		if all += size; !added(name) {
			own += size
		}
	}
	if own > headerRoom(frameSize) || all > frameSize-frameOverhead || len(headers) > maxElements-spareHeaders {
		return 0, fmt.Errorf("%d headers of %d bytes are %w, which takes %d of %d bytes",
			len(headers), all, broker.ErrTooLarge, maxElements-2*spareHeaders, headerRoom(frameSize))
	}
	return all, nil
}
