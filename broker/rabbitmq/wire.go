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
	out    []byte
	err    error // the first failure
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

func (w *wire) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err != nil {
		return 0, w.err
	}
	w.out = append(w.out, p...)
	w.filled.Signal()
	return len(p), nil
}

func (w *wire) send() {
	const maxKept = 1 << 20
	var batch []byte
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
		if _, err := w.stream.Write(batch); err != nil {
			// The reader fails too, and may first learn why: a TLS alert, or the broker's last words.
			_ = w.socket.SetReadDeadline(time.Now().Add(time.Second))
			return
		}
		if cap(batch) > maxKept {
			batch = nil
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
