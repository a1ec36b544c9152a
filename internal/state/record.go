package state

import (
	"encoding/binary"
	"time"
)

// A record is how a value is stored where the store cannot be trusted to expire it on time: the end of
// its life in nanoseconds since 1970, or 0, in 8 bytes big-endian, and then the value.
type record []byte

func newRecord(value []byte, ttl time.Duration, now time.Time) record {
	var end int64
	if ttl > 0 {
		end = now.Add(ttl).UnixNano()
	}
	return append(binary.BigEndian.AppendUint64(make(record, 0, 8+len(value)), uint64(end)), value...)
}

// value returns nil if the record is absent or has expired.
func (r record) value(now time.Time) []byte {
	if len(r) < 8 {
		return nil
	}
	if end := int64(binary.BigEndian.Uint64(r)); end != 0 && end <= now.UnixNano() {
		return nil
	}
	return r[8:]
}
