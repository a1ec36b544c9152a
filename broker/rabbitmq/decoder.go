package rabbitmq

import (
	"bytes"
	"cmp"
	"math"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// A decoder reads the values in a frame, as the client library's types but for a table, which is a map.
// Once it has an error, it reads zeros.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.rest)) {
		d.rest, d.err = nil, errMalformed
		return nil
	}
	b := d.rest[:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) number(size uint64) (n uint64) {
	for _, b := range d.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (d *decoder) short() []byte { return d.take(d.number(1)) }
func (d *decoder) long() []byte  { return d.take(d.number(4)) }

// text reads a short string, and makes no new one if it is the likely one.
func (d *decoder) text(likely string) string {
	if b := d.short(); string(b) != likely {
		return string(b)
	}
	return likely
}

// table is for one that is readable, which bounds its depth.
func (d *decoder) table() map[string]any {
	table, inner := map[string]any{}, decoder{rest: d.long()}
	for len(inner.rest) > 0 {
		name := string(inner.short())
		table[name] = inner.field()
	}
	d.err = cmp.Or(d.err, inner.err)
	return table
}

func (d *decoder) array() (array []any) {
	inner := decoder{rest: d.long()}
	for len(inner.rest) > 0 {
		array = append(array, inner.field())
	}
	d.err = cmp.Or(d.err, inner.err)
	return array
}

func (d *decoder) field() any {
	switch d.number(1) {
	case 'S':
		return string(d.long())
	case 'x':
		return bytes.Clone(d.long())
	case 'F':
		return d.table()
	case 'A':
		return d.array()
	case 'V':
		return nil
	case 't':
		return d.number(1) != 0
	case 'b':
		return int8(d.number(1))
	case 'B':
		return uint8(d.number(1))
	case 's':
		return int16(d.number(2))
	case 'u':
		return uint16(d.number(2))
	case 'I':
		return int32(d.number(4))
	case 'i':
		return uint32(d.number(4))
	case 'l':
		return int64(d.number(8))
	case 'f':
		return math.Float32frombits(uint32(d.number(4)))
	case 'd':
		return math.Float64frombits(d.number(8))
	case 'D':
		return amqp.Decimal{Scale: uint8(d.number(1)), Value: int32(d.number(4))}
	case 'T':
		return time.Unix(int64(d.number(8)), 0)
	}
	d.rest, d.err = nil, errMalformed
	return nil
}
