package rabbitmq

import (
	"context"
	"fmt"
	"math/bits"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/wasmworker/wasmworker/broker"
)

// admission is what the broker is known to take. It answers a missing exchange, a missing right or a
// body over its limit by closing the channel, with all that is unconfirmed on it, and does not say
// what that limit is. So anything new is first rehearsed on another channel.
type admission struct {
	exchanges sync.Map
	taken     atomic.Int64 // a body size that it has taken
	limit     atomic.Int64 // its limit, once it has named it
}

// smallBody is taken to be under any limit.
const smallBody = 16 << 10

func (b *Broker) admit(ctx context.Context, out *outlet, o *outgoing) error {
	conn, exchange, key := out.ch.conn, o.exchange, o.key
	rehearse := func(size int) error {
		_, err := share(ctx, &conn.flights, strconv.Itoa(size)+" "+exchange, func() (bool, error) {
			return true, conn.rehearse(exchange, key, size)
		})
		return err
	}
	if _, known := out.exchanges.Load(o.exchange); !known && o.exchange != "" {
		err := b.find(ctx, broker.Address{Exchange: o.exchange})
		if err == nil {
			err = rehearse(0)
		}
		if err != nil {
			b.distrust(o.to)
			return err
		}
		out.exchanges.Store(o.exchange, true)
	}
	size := int64(len(o.Body))
	if size > max(smallBody, out.taken.Load()) && out.limit.Load() == 0 {
		// Trying the next power of two bounds the rehearsals to a handful.
		trial := min(int64(1)<<bits.Len64(uint64(size-1)), maxMessage+1)
		err := rehearse(int(trial))
		if limit := bodyLimit(err); limit > 0 {
			out.limit.Store(limit)
		} else if err != nil {
			return err
		}
		out.taken.Store(trial)
	}
	if limit := out.limit.Load(); limit > 0 && size > limit {
		return tooLarge(size, limit)
	}
	return nil
}

// rehearse publishes in a transaction and rolls it back: the broker makes all its checks, and routes
// and counts nothing.
func (c *connection) rehearse(exchange, key string, size int) error {
	return c.borrow(func(ch *channel) error {
		if err := ch.Tx(); err != nil {
			return err
		}
		if err := ch.Publish(exchange, key, false, false, amqp.Publishing{Body: make([]byte, size)}); err != nil {
			return err
		}
		return ch.TxRollback()
	})
}

var overLimit = regexp.MustCompile(`^message size \d+ is larger than (?:configured )?max size (\d+)`)

// bodyLimit returns the limit that a refusal names, or 0.
func bodyLimit(err error) (limit int64) {
	if match := overLimit.FindStringSubmatch(refused(err, amqp.PreconditionFailed)); match != nil {
		limit, _ = strconv.ParseInt(match[1], 10, 64)
	}
	return limit
}

func tooLarge(size, limit int64) error {
	return fmt.Errorf("a body of %d bytes is %w, whose max_message_size is %d", size, broker.ErrTooLarge, limit)
}

// blame says why a publication failed whose channel closed under it. Only the one at fault gets an
// error that callers take as final.
func blame(cause error, s sent) error {
	if limit := bodyLimit(cause); limit > 0 && int64(s.body) > limit {
		return tooLarge(int64(s.body), limit)
	}
	exchange := s.to.Exchange
	if s.delayed {
		exchange = ladderEntry
	}
	if strings.HasPrefix(refused(cause, amqp.NotFound), "no exchange '"+exchange+"'") {
		return notFound("exchange", exchange)
	}
	return fmt.Errorf("%s: not confirmed: %v", describe(s.to), cause) //nolint:errorlint // the cause may be another publication's
}
