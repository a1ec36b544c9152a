package embedded

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/wasmworker/wasmworker/internal/natslink"
)

const (
	// maxPayload is a body of 16 MiB, with room for an envelope.
	maxPayload = 17 << 20
	// farewell is how long a retiring server waits for its clients.
	farewell = 5 * time.Second

	clientsSubject = "wasmworker.server.clients"
)

// instance is one run of the server.
type instance struct {
	server  *server.Server
	control *natslink.Conn
	stopped chan struct{}
}

// serve starts the server. The caller holds the lock.
func (f *Folder) serve() error {
	if err := os.Remove(f.addressFile()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := f.roomToStart(); err != nil {
		return err
	}
	token := rand.Text()
	s, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, Authorization: token, AuthTimeout: 10,
		NoSigs: true, NoSystemAccount: true,
		MaxPayload: maxPayload, MaxPending: 1 << 30, WriteDeadline: time.Minute,
		JetStream: true, StoreDir: f.dir, SyncAlways: true, DisableJetStreamBanner: true,
		// The server's own limit would be fixed at start, and strands the schedules that fall due at
		// it. See Room.
		JetStreamMaxStore: 1 << 60, JetStreamMaxMemory: 1 << 30,
		JetStreamLimits: server.JSLimitOpts{MaxBatchInflightPerStream: 10_000, MaxBatchInflightTotal: 100_000},
	})
	if err != nil {
		return err
	}
	log := &serverLog{log: f.log, broken: make(chan struct{})}
	s.SetLogger(log, false, false)
	s.Start()
	in := &instance{server: s, stopped: make(chan struct{})}
	if err := f.announce(in, log, token); err != nil {
		in.stop()
		return err
	}
	f.serving = in
	f.watchers.Go(func() { f.exitIfStuck(in) })
	f.watchers.Go(func() {
		select {
		case <-in.stopped:
		case <-log.broken:
			// A store that failed to write stays failed. The next Dial starts a server that recovers it.
			f.retireIf(in, 0, func() bool { return true })
		}
	})
	return nil
}

// announce lets clients find a server that has started.
func (f *Folder) announce(in *instance, log *serverLog, token string) (err error) {
	select {
	case <-log.broken:
		return errors.New(log.cause)
	default:
	}
	a := address{URL: in.server.ClientURL(), Token: token, PID: os.Getpid()}
	if in.control, err = a.connect(f.log); err != nil {
		return err
	}
	_, yieldErr := in.control.Subscribe(yieldSubject, func(m *nats.Msg) {
		f.retireIf(in, farewell, func() bool {
			answer := "yes"
			if f.staying {
				answer = "no"
			}
			_ = m.Respond([]byte(answer)) // the asker tries again
			return !f.staying
		})
	})
	_, clientsErr := in.control.Subscribe(clientsSubject, in.clients)
	if err := errors.Join(yieldErr, clientsErr, in.control.Flush()); err != nil {
		return err
	}
	data, err := json.Marshal(a)
	if err != nil {
		return err
	}
	return os.WriteFile(f.addressFile(), data, 0o600) // a reader of half of it tries again
}

func (f *Folder) retireIf(in *instance, wait time.Duration, condition func() bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.serving == in && condition() {
		if err := f.retire(wait); err != nil {
			f.log.Error("the embedded broker did not stop cleanly", "error", err)
		}
	}
}

// retire stops the server, if this process runs it, and frees the lock.
func (f *Folder) retire(wait time.Duration) error {
	in := f.serving
	if in == nil {
		return nil
	}
	f.serving = nil
	_ = os.Remove(f.addressFile()) // if it stays, it leads nowhere, and the next server replaces it
	for start := time.Now(); in.server.NumClients() > 1 && time.Since(start) < wait; time.Sleep(retry) {
		_ = in.control.Publish(retireSubject, nil)
	}
	in.stop()
	return f.lock.Unlock()
}

func (in *instance) stop() {
	if in.control != nil {
		in.control.Close()
	}
	in.server.Shutdown()
	in.server.WaitForShutdown()
	close(in.stopped)
}

// serverLog passes the server's log on, and notices in it that the store is broken, which the server
// tells nobody else.
type serverLog struct {
	log    *slog.Logger
	once   sync.Once
	broken chan struct{}
	cause  string
}

func (l *serverLog) Fatalf(format string, v ...any) { l.fail(fmt.Sprintf(format, v...)) }
func (l *serverLog) Errorf(format string, v ...any) { l.problem(l.log.Warn, format, v) }
func (l *serverLog) Warnf(format string, v ...any)  { l.problem(l.log.Debug, format, v) }
func (l *serverLog) Noticef(string, ...any)         {}
func (l *serverLog) Debugf(string, ...any)          {}
func (l *serverLog) Tracef(string, ...any)          {}

func (l *serverLog) problem(say func(string, ...any), format string, v []any) {
	text := strings.TrimSpace(fmt.Sprintf(format, v...))
	for _, sign := range []string{"ritical write error", "disabling JetStream", "Error recreating stream"} {
		if strings.Contains(text, sign) {
			l.fail(text)
			return
		}
	}
	// The server also takes a batch for unfinished when its last message has been consumed.
	if strings.Contains(text, "restoring partial batch") {
		say = l.log.Debug
	}
	say("embedded broker", "says", text)
}

func (l *serverLog) fail(cause string) {
	l.once.Do(func() {
		l.log.Error("the embedded broker's store failed", "cause", cause)
		l.cause = cause
		close(l.broken)
	})
}
