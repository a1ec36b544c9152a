package wasi

import (
	"crypto/rand"
	"encoding/binary"
	"math"
	"time"
)

func (s *System) exit(a []uint64) Errno {
	s.process.Exit(uint32(a[0]))
	return success
}

func (s *System) sizes(list []string, a []uint64) Errno {
	size := 0
	for _, item := range list {
		size += len(item) + 1
	}
	s.put32(a[0], uint32(len(list)))
	s.put32(a[1], uint32(size))
	return success
}

func (s *System) strings(list []string, a []uint64) Errno {
	pointers, at := a[0], a[1]
	for i, item := range list {
		s.put32(pointers+4*uint64(i), uint32(at))
		b := s.process.Bytes(at, uint64(len(item))+1)
		b[copy(b, item)] = 0
		at += uint64(len(b))
	}
	return success
}

func (s *System) random(a []uint64) Errno {
	s.Drew = true
	s.inChunks(s.process.Bytes(a[0], a[1]), func(piece []byte) bool {
		_, _ = rand.Read(piece) // It never fails.
		return true
	})
	return success
}

// The clocks. Those of CPU time, 2 and 3, read as the monotonic one.
const (
	clockReal = 0
	lastClock = 3
)

// monotonic starts the clock at its first reading, which spares most messages a look at the time.
func (s *System) monotonic() time.Duration {
	if s.resumed.IsZero() {
		s.resumed = time.Now()
		return s.uptime
	}
	return s.uptime + time.Since(s.resumed)
}

func (s *System) now(clock uint64) uint64 {
	if clock == clockReal {
		return uint64(time.Now().UnixNano())
	}
	return uint64(s.monotonic())
}

func (s *System) clockTime(a []uint64) Errno {
	if a[0] > lastClock {
		return errInvalid
	}
	s.put64(a[2], s.now(a[0]))
	return success
}

func (s *System) clockResolution(a []uint64) Errno {
	if a[0] > lastClock {
		return errInvalid
	}
	s.put64(a[1], uint64(time.Microsecond))
	return success
}

const (
	maxSubscriptions = 1024
	subscriptionSize = 48
	eventSize        = 32
	eventClock       = 0
	lastEvent        = 2
	absoluteTime     = 1
)

// poll waits for the first of its subscriptions. A descriptor is always ready.
func (s *System) poll(a []uint64) Errno {
	count := a[2]
	if count == 0 || count > maxSubscriptions {
		return errInvalid
	}
	type event struct {
		user  uint64
		kind  byte
		errno Errno
		after time.Duration
	}
	subscriptions, out := s.process.Bytes(a[0], count*subscriptionSize), s.process.Bytes(a[1], count*eventSize)
	events, first := make([]event, count), time.Duration(math.MaxInt64)
	for i := range events {
		b := subscriptions[i*subscriptionSize:]
		e := event{user: binary.LittleEndian.Uint64(b), kind: b[8]}
		switch subject := uint64(binary.LittleEndian.Uint32(b[16:])); {
		case e.kind > lastEvent:
			return errInvalid
		case e.kind != eventClock:
			if s.descriptor(subject) == nil {
				e.errno = errBadFile
			}
		case subject > lastClock:
			e.errno = errInvalid
		default:
			timeout := binary.LittleEndian.Uint64(b[24:])
			if b[40]&absoluteTime != 0 {
				timeout -= min(timeout, s.now(subject))
			}
			e.after = time.Duration(min(timeout, math.MaxInt64))
		}
		events[i], first = e, min(first, e.after)
	}
	if first > 0 {
		s.monotonic()
		s.process.Sleep(first)
	}
	ready := 0
	for _, e := range events {
		if e.after == first {
			b := out[ready*eventSize:][:eventSize]
			clear(b)
			binary.LittleEndian.PutUint64(b, e.user)
			binary.LittleEndian.PutUint16(b[8:], uint16(e.errno))
			b[10] = e.kind
			ready++
		}
	}
	s.put32(a[3], uint32(ready))
	return success
}
