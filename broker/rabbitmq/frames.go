package rabbitmq

import (
	"bufio"
	"encoding/binary"
	"io"
	"sync/atomic"
)

const (
	frameStart    = 7 // type, channel and size
	frameOverhead = frameStart + 1
	contentHeader = 2 // the type of the frame that holds a message's properties
	// maxMessage is the most that RabbitMQ can be set to take.
	maxMessage = 512 << 20
)

// frameReader passes a stream of frames on, with the headers mended that the client library would
// close the connection for. Such a message returns to the head of its queue each time, so one would
// stop every worker of the host for good.
type frameReader struct {
	in     *bufio.Reader
	limit  atomic.Int64 // the agreed frame size; 0 before there is one
	clear  int          // how many bytes of in may pass unseen
	mended []byte       // what to pass before them
}

func newFrameReader(r io.Reader) *frameReader {
	return &frameReader{in: bufio.NewReaderSize(r, 64<<10)}
}

func (f *frameReader) Read(p []byte) (n int, err error) {
	if f.clear == 0 && len(f.mended) == 0 {
		if err := f.inspect(); err != nil {
			return 0, err
		}
	}
	if len(f.mended) > 0 {
		n = copy(p, f.mended)
		f.mended = f.mended[n:]
		return n, nil
	}
	n, err = f.in.Read(p[:min(len(p), f.clear)])
	f.clear -= n
	return n, err
}

func (f *frameReader) inspect() error {
	start, err := f.in.Peek(frameStart)
	if err != nil {
		return err
	}
	size := int(min(binary.BigEndian.Uint32(start[3:]), maxMessage))
	limit := int(f.limit.Load())
	if start[0] != contentHeader || limit == 0 || size == maxMessage {
		f.clear = size + frameOverhead
		return nil
	}
	if whole, err := f.in.Peek(size + frameOverhead); err == nil && sound(whole[frameStart:][:size], limit) {
		f.clear = len(whole)
		return nil
	}
	whole := make([]byte, size+frameOverhead)
	if _, err := io.ReadFull(f.in, whole); err != nil {
		return err
	}
	payload := mend(whole[frameStart:][:size], limit)
	f.mended = binary.BigEndian.AppendUint32(whole[:3:3], uint32(len(payload)))
	f.mended = append(append(f.mended, payload...), whole[len(whole)-1])
	return nil
}
