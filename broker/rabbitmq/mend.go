package rabbitmq

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/wasmworker/wasmworker/broker"
)

// The client library's limits on a table or an array.
const (
	maxDepth    = 32
	maxElements = 8192
)

// spareHeaders is how many headers, and headerRoom how many bytes of them, a message may have of its
// own. The rest is left for what a retry, a dead letter and the broker add.
const spareHeaders = 64

func headerRoom(frameSize int) int { return frameSize - min(frameSize/2, 4096) }

// added reports whether wasmworker puts a header on copies.
func added(name string) bool {
	return strings.HasPrefix(name, "wasmworker-") && name != headerPacked
}

// splitHeaders finds the table of headers in the payload of a content header frame.
func splitHeaders(payload []byte) (before, table, after []byte, ok bool) {
	const flagsAt, hasContentType, hasEncoding, hasHeaders = 12, 0x80, 0x40, 0x20
	at := flagsAt + 2
	if len(payload) < at || payload[flagsAt]&hasHeaders == 0 {
		return nil, nil, nil, false
	}
	for _, flag := range [...]byte{hasContentType, hasEncoding} {
		if payload[flagsAt]&flag != 0 && at < len(payload) {
			at += 1 + int(payload[at])
		}
	}
	n := sized(payload[min(at, len(payload)):])
	if n < 0 {
		return nil, nil, nil, false
	}
	return payload[:at], payload[at+4 : at+n], payload[at+n:], true
}

// sized returns the length of a value that starts with its size, or -1 if b is too short for it.
func sized(b []byte) int {
	if len(b) < 4 || uint64(binary.BigEndian.Uint32(b)) > uint64(len(b)-4) {
		return -1
	}
	return 4 + int(binary.BigEndian.Uint32(b))
}

var scalarSize = [256]int{'V': 1, 't': 2, 'b': 2, 'B': 2, 's': 3, 'u': 3, 'I': 5, 'i': 5, 'f': 5, 'D': 6, 'l': 9, 'L': 9, 'd': 9, 'T': 9}

// element measures the first element of a table or an array at some depth, and reports whether the
// client library can read it. One whose end cannot be told takes all of b.
func element(b []byte, named bool, depth int) (n int, readable bool) {
	if named {
		n = 1 + int(b[0])
	}
	if n >= len(b) {
		return len(b), false
	}
	kind, value := b[n], b[n+1:]
	if size := scalarSize[kind]; size > 0 && size <= 1+len(value) {
		return n + size, kind != 'L'
	}
	size := sized(value)
	switch {
	case size < 0:
	case kind == 'S' || kind == 'x':
		return n + 1 + size, true
	case kind == 'F' || kind == 'A':
		return n + 1 + size, depth < maxDepth && allReadable(value[4:size], kind == 'F', depth+1, maxElements)
	}
	return len(b), false
}

func allReadable(b []byte, named bool, depth, most int) bool {
	for ; len(b) > 0; most-- {
		n, readable := element(b, named, depth)
		if !readable || most == 0 {
			return false
		}
		b = b[n:]
	}
	return true
}

// sound reports, without allocating, that a content header surely needs no mending.
func sound(payload []byte, frameSize int) bool {
	_, table, _, ok := splitHeaders(payload)
	return !ok || len(payload) <= headerRoom(frameSize) && !bytes.Contains(table, []byte(headerDelayed)) &&
		allReadable(table, true, 0, maxElements-2*spareHeaders)
}

// rawHeader is a name and a value as they are on the wire.
type rawHeader []byte

func (h rawHeader) name() string { return string(h[1:][:h[0]]) }

func newRawHeader(name string, kind byte, value []byte) rawHeader {
	h := append(append([]byte{byte(len(name))}, name...), kind)
	return append(binary.BigEndian.AppendUint32(h, uint32(len(value))), value...)
}

// mend returns a content header that the client library can read, and that leaves room for a copy.
// Headers that it cannot read are kept, still encoded, in one header of bytes. Only those that do
// not fit are lost, the largest first, and another header names them. The broker's record of a trip
// down the ladder goes too: it is the driver's own, and costs more to decode than all the rest.
func mend(payload []byte, frameSize int) []byte {
	before, table, after, ok := splitHeaders(payload)
	if !ok {
		return payload
	}
	var own, extra []rawHeader // the message's own, and those that wasmworker or the broker added
	var packed []byte
	delayed, diedElsewhere := false, false
	for len(table) > 0 {
		n, readable := element(table, true, 0)
		h := rawHeader(table[:n])
		table = table[n:]
		switch {
		case readable && (added(h.name()) || fromBroker(h.name())) && len(extra) < spareHeaders:
			extra, delayed = append(extra, h), delayed || h.name() == headerDelayed
			// The ladder's records are noise, but a message may have been delayed and then really have died.
			diedElsewhere = diedElsewhere || h.name() == "x-last-death-queue" && !bytes.Contains(h, []byte(broker.InternalPrefix))
		case readable && h.name() == headerPacked && h[1+len(headerPacked)] == 'x':
			packed = append(packed, h[1+len(headerPacked)+5:]...)
		case readable && len(own) < maxElements-2*spareHeaders:
			own = append(own, h)
		default:
			packed = append(packed, h...)
		}
	}
	if len(packed) > 0 {
		own = append(own, newRawHeader(headerPacked, 'x', packed))
	}

	properties := len(before) + 4 + len(after)
	own, dropped := fit(own, headerRoom(frameSize)-properties)
	const maxNote = 200
	room := frameSize - frameOverhead - properties - total(own) - len(newRawHeader(headerDropped, 'S', nil)) - maxNote
	if delayed && !diedElsewhere || total(extra) > room {
		extra = slices.DeleteFunc(extra, func(h rawHeader) bool { return deathRecord(h.name()) })
	}
	extra, droppedExtra := fit(extra, room)
	if note := strings.Join(append(dropped, droppedExtra...), ", "); note != "" {
		extra = append(extra, newRawHeader(headerDropped, 'S', []byte(note[:min(len(note), maxNote)])))
	}

	size := total(own) + total(extra)
	out := binary.BigEndian.AppendUint32(append(make([]byte, 0, properties+size), before...), uint32(size))
	for _, h := range append(own, extra...) {
		out = append(out, h...)
	}
	return append(out, after...)
}

func total(headers []rawHeader) (size int) {
	for _, h := range headers {
		size += len(h)
	}
	return size
}

// fit leaves out the largest headers until the rest fit in room.
func fit(headers []rawHeader, room int) (kept []rawHeader, dropped []string) {
	size := total(headers)
	if size > room {
		slices.SortStableFunc(headers, func(a, b rawHeader) int { return cmp.Compare(len(b), len(a)) })
	}
	for size > room && len(headers) > 0 {
		size -= len(headers[0])
		dropped, headers = append(dropped, headers[0].name()), headers[1:]
	}
	return headers, dropped
}
