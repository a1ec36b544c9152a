package rabbitmq

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// wire is the socket as the client library sees it.
//
// A write only fills a buffer, which one goroutine sends: frames share system calls, and a broker that
// has stopped reading holds up no caller. The publishing window and the prefetch bound that buffer.
// The wire also keeps its own read deadline, which the library would otherwise move for every frame.
type wire struct {
	socket  net.Conn
	stream  net.Conn // the socket, or TLS over it
	frames  *frameReader
	silence atomic.Int64 // how long a read may take; 0 until the handshake is over

	mu     sync.Mutex
	filled sync.Cond
	out    [][]byte // chunks, all full but the last
	err    error    // the first failure
}

func newWire(socket net.Conn, config *tls.Config) *wire {
	w := &wire{socket: socket, stream: socket}
	if config != nil {
		w.stream = tls.Client(socket, config)
	}
	w.filled.L = &w.mu
	w.frames = newFrameReader(readFunc(w.receive))
	go w.send()
	return w
}

type readFunc func([]byte) (int, error)

func (f readFunc) Read(p []byte) (int, error) { return f(p) }

func (w *wire) established(frameSize int, silence time.Duration) {
	w.frames.limit.Store(int64(frameSize))
	w.silence.Store(int64(silence))
	_ = w.socket.SetReadDeadline(time.Now().Add(silence)) // for the read that is under way
}

func (w *wire) frameSize() int { return int(w.frames.limit.Load()) }

func (w *wire) Read(p []byte) (int, error) { return w.frames.Read(p) }

func (w *wire) receive(p []byte) (int, error) {
	if silence := w.silence.Load(); silence > 0 {
		_ = w.socket.SetReadDeadline(time.Now().Add(time.Duration(silence))) // the read reports a closed socket
	}
	n, err := w.stream.Read(p)
	if err == nil {
		return n, nil
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = fmt.Errorf("silent for %s", time.Duration(w.silence.Load()))
	}
	w.fail(err)
	return n, w.failure()
}

// A chunk is a part of the buffer. One slice for all would be copied again and again while it grew.
type chunk [64 << 10]byte

var spareChunks = sync.Pool{New: func() any { return new(chunk) }}

func (w *wire) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err != nil {
		return 0, w.err
	}
	for rest := p; len(rest) > 0; {
		if len(w.out) == 0 || len(w.out[len(w.out)-1]) == len(chunk{}) {
			w.out = append(w.out, spareChunks.Get().(*chunk)[:0])
		}
		last := &w.out[len(w.out)-1]
		n := min(len(rest), cap(*last)-len(*last))
		*last, rest = append(*last, rest[:n]...), rest[n:]
	}
	w.filled.Signal()
	return len(p), nil
}

func (w *wire) send() {
	var batch [][]byte
	for {
		w.mu.Lock()
		for len(w.out) == 0 && w.err == nil {
			w.filled.Wait()
		}
		batch, w.out = w.out, batch[:0]
		failed := w.err != nil
		w.mu.Unlock()
		if failed {
			return
		}
		for i, part := range batch {
			if _, err := w.stream.Write(part); err != nil {
				// The reader fails too, and may first learn why: a TLS alert, or the broker's last words.
				_ = w.socket.SetReadDeadline(time.Now().Add(time.Second))
				return
			}
			batch[i] = nil
			spareChunks.Put((*chunk)(part[:cap(part)]))
		}
	}
}

func (w *wire) fail(cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil {
		w.err = cause
		w.filled.Signal()
		w.socket.Close()
	}
}

func (w *wire) failure() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}

func (w *wire) Close() error {
	w.fail(net.ErrClosed)
	return nil
}
