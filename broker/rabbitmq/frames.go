package rabbitmq

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"io"
	"sync/atomic"
)

const (
	frameStart    = 7 // type, channel and size
	frameOverhead = frameStart + 1
	frameEnd      = 0xce
	// maxMessage is the most that RabbitMQ can be set to take.
	maxMessage = 512 << 20
)

// The types of frames.
const (
	method        = 1
	contentHeader = 2 // holds a message's properties
	contentBody   = 3
)

// frameReader passes a stream of frames on to the client library, but for the deliveries of taps. It
// mends the headers that the library would close the connection for. Such a message returns to the head
// of its queue each time, so one would stop every worker of the host for good.
type frameReader struct {
	receiver
	in    *bufio.Reader
	limit atomic.Int64 // the agreed frame size; 0 before there is one
	clear int          // how many bytes of in may pass unseen
	ahead []byte       // what to pass before them
}

func newFrameReader(source io.Reader) *frameReader {
	f := &frameReader{receiver: receiver{parcels: map[uint16]*parcel{}}}
	f.in = bufio.NewReaderSize(readFunc(func(p []byte) (int, error) {
		f.flush()
		return source.Read(p)
	}), 64<<10)
	return f
}

func (f *frameReader) Read(p []byte) (n int, err error) {
	for f.clear == 0 && len(f.ahead) == 0 && err == nil {
		err = f.inspect()
	}
	if f.flush(); err != nil {
		return 0, err
	}
	if len(f.ahead) > 0 {
		n = copy(p, f.ahead)
		f.ahead = f.ahead[n:]
		return n, nil
	}
	n, err = f.in.Read(p[:min(len(p), f.clear)])
	f.clear -= n
	return n, err
}

// inspect takes the next frame for a tap, or has it pass.
func (f *frameReader) inspect() error {
	start, err := f.in.Peek(frameStart)
	if err != nil {
		return err
	}
	kind, channel, size := start[0], binary.BigEndian.Uint16(start[1:]), int(min(binary.BigEndian.Uint32(start[3:]), maxMessage))
	limit, p := int(f.limit.Load()), f.parcel(channel, kind)
	switch {
	case limit == 0 || size == maxMessage:
	case kind == method && size+frameOverhead <= f.in.Size():
		whole, err := f.in.Peek(size + frameOverhead)
		if err != nil {
			return err
		}
		if taken, err := f.begin(channel, whole[frameStart:][:size]); taken {
			return cmp.Or(err, f.skip(frameStart+size))
		}
	case kind == contentHeader:
		return f.header(p, size, limit)
	case kind == contentBody && p != nil:
		room, err := p.room(size)
		if err != nil {
			return err
		}
		_, _ = f.in.Discard(frameStart) // which has been peeked at
		if _, err := io.ReadFull(f.in, room); err != nil {
			return err
		}
		if err := f.skip(0); err != nil {
			return err
		}
		f.filled(p, size)
		return nil
	}
	f.clear = size + frameOverhead
	return nil
}

// skip drops what is left of a frame: bytes that have been peeked at, and its end.
func (f *frameReader) skip(n int) error {
	_, _ = f.in.Discard(n)
	end, err := f.in.ReadByte()
	if err == nil && end != frameEnd {
		return errMalformed
	}
	return err
}

func (f *frameReader) header(p *parcel, size, limit int) error {
	if whole, err := f.in.Peek(size + frameOverhead); err == nil && sound(whole[frameStart:][:size], limit) {
		if p == nil {
			f.clear = len(whole)
			return nil
		}
		return cmp.Or(f.describe(p, whole[frameStart:][:size]), f.skip(frameStart+size))
	}
	whole := make([]byte, frameStart+size)
	if _, err := io.ReadFull(f.in, whole); err != nil {
		return err
	}
	payload := mend(whole[frameStart:], limit)
	if err := f.skip(0); err != nil {
		return err
	} else if p != nil {
		return f.describe(p, payload)
	}
	f.ahead = append(append(binary.BigEndian.AppendUint32(whole[:3:3], uint32(len(payload))), payload...), frameEnd)
	return nil
}
