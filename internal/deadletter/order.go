package deadletter

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math/bits"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/worker"
)

// A sighting is a letter during a look. Its id and key cost a pass over the body, so they are worked
// out only when asked for.
type sighting struct {
	*broker.Delivery
	failure
	knownID  string
	knownSum uint64
}

// id is the message's own, or else one made of its content, which is the same at every look.
func (s *sighting) id() string {
	if s.knownID == "" {
		s.knownID = strings.ToValidUTF8(worker.ID(s.Message), "\ufffd")
	}
	if s.knownID == "" {
		s.knownID = fmt.Sprintf("unnamed-%016x", s.sum())
	}
	return s.knownID
}

// sum is a hash of what no look changes. Brokers keep their own counts in headers that start with x-.
func (s *sighting) sum() uint64 {
	if s.knownSum != 0 {
		return s.knownSum
	}
	mix := func(sum, part uint64) uint64 { return (bits.RotateLeft64(sum, 29) ^ part) * 0x9e3779b97f4a7c15 }
	var headers uint64 // a sum, because a map has no order
	for name, value := range s.Headers {
		if !strings.HasPrefix(name, "x-") {
			headers += mix(xxhash.Sum64String(name), xxhash.Sum64String(broker.HeaderText(value)))
		}
	}
	s.knownSum = mix(mix(xxhash.Sum64(s.Body), headers), uint64(s.at.UnixMicro()))
	for _, text := range [...]string{s.ID, s.CorrelationID, s.Type, s.reason, s.queue} {
		s.knownSum = mix(s.knownSum, xxhash.Sum64String(text))
	}
	return s.knownSum
}

func (s *sighting) key() key {
	id := s.id()
	if len(id) > maxKeyID {
		id = strings.Clone(id[:maxKeyID])
	}
	return key{s.at.UnixMicro(), id, s.sum()}
}

func (s *sighting) letter() *Letter {
	return &Letter{
		Message: show(s.Delivery, s.id()), Reason: s.reason, Description: s.description, Attempts: s.attempts,
		Module: s.module, FailedAt: s.at, Stack: s.stack, Queue: s.queue,
	}
}

// A key is a letter's place in the order, which owes nothing to its place in the queue: a look can
// change that. Only copies of one letter have the same key.
type key struct {
	at  int64 // microseconds
	id  string
	sum uint64
}

// maxKeyID is how much of an id orders letters. An envelope's can be as long as a body.
const maxKeyID = 255

func (k key) compare(other key) int {
	return cmp.Or(cmp.Compare(k.at, other.at), strings.Compare(k.id, other.id), cmp.Compare(k.sum, other.sum))
}

// A cursor is the place after the nth copy of a letter.
type cursor struct {
	key
	n uint32
}

const cursorHead = 8 + 8 + 4

func (c cursor) append(b []byte) []byte {
	b = binary.BigEndian.AppendUint64(b, uint64(c.at))
	b = binary.BigEndian.AppendUint64(b, c.sum)
	return append(binary.BigEndian.AppendUint32(b, c.n), c.id...)
}

func readCursor(b []byte) cursor {
	be := binary.BigEndian
	return cursor{key{int64(be.Uint64(b)), string(b[cursorHead:]), be.Uint64(b[8:])}, be.Uint32(b[16:])}
}

func (c cursor) String() string { return base64.RawURLEncoding.EncodeToString(c.append(nil)) }

func parseCursor(text string) (cursor, error) {
	b, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(b) <= cursorHead || len(b) > cursorHead+maxKeyID {
		return cursor{}, badRequest("%.40q is not the cursor of a dead letter", text)
	}
	return readCursor(b), nil
}
