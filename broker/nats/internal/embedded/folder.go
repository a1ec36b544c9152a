// Package embedded runs a NATS server on a folder that several processes share. The process that holds
// the folder's lock serves it, and all of them, that one too, reach it on loopback with a token that
// only the folder's owner can read. Whoever finds the lock free serves next.
package embedded

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats.go"

	"github.com/wasmworker/wasmworker/internal/natslink"
)

const (
	// retireSubject tells clients to finish what they are doing and leave.
	retireSubject = "wasmworker.server.retire"
	// yieldSubject asks the serving process to let another serve.
	yieldSubject = "wasmworker.server.yield"

	retry = 2 * time.Millisecond
	// patience covers another process's recovery of a large store.
	patience = time.Minute
)

// Folder is one process's view of the folder.
type Folder struct {
	dir string
	log *slog.Logger
	// lock is held while serving. Only the holder of heir may take it, so that a process can reserve
	// the next turn.
	lock, heir *flock.Flock
	watchers   sync.WaitGroup
	refused    atomic.Int64 // the size of the last batch, if there was no room for it

	mu      sync.Mutex
	serving *instance
	staying bool
	closed  bool
}

// address is the content of the file of that name.
type address struct {
	URL   string `json:"url"`
	Token string `json:"token"`
	PID   int    `json:"pid"`
}

// Open makes the folder if need be. The first Dial starts the server.
func Open(dir string, log *slog.Logger) (*Folder, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(filepath.Join(dir, "held"), 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("embedded broker: %w; set data_dir to a folder that can be written", err)
	}
	return &Folder{
		dir: dir, log: log,
		lock: flock.New(filepath.Join(dir, "lock")), heir: flock.New(filepath.Join(dir, "heir")),
	}, nil
}

func (f *Folder) addressFile() string { return filepath.Join(f.dir, "address") }

// Dial connects to the folder's server, and starts it if no process has.
func (f *Folder) Dial(ctx context.Context) (c *natslink.Conn, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	err = f.persist(ctx, func() (bool, error) {
		defer f.heir.Unlock() //nolint:errcheck // closing the file cannot leave it locked
		if err := f.serveIfFree(); err != nil {
			return false, err
		}
		c = f.connect()
		return c != nil, nil
	})
	return c, err
}

// Stay says that this process will be here for long. It takes over from one that has not said so,
// whose exit would otherwise end this one's subscriptions.
func (f *Folder) Stay(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.staying = true
	defer f.heir.Unlock() //nolint:errcheck // as in Dial
	return f.persist(ctx, func() (bool, error) {
		if err := f.serveIfFree(); err != nil || f.serving != nil {
			return true, err
		}
		if !f.heir.Locked() {
			return false, nil
		}
		c := f.connect()
		if c == nil {
			return false, nil
		}
		defer c.Close()
		answers, err := c.Ask(ctx, &nats.Msg{Subject: yieldSubject})
		return err == nil && string(answers[0].Data) == "no", nil
	})
}

// persist repeats step until it is done or fails.
func (f *Folder) persist(ctx context.Context, step func() (bool, error)) error {
	for start := time.Now(); time.Since(start) < patience; time.Sleep(retry + time.Since(start)/20) {
		if f.closed {
			return natslink.ErrClosed
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if done, err := step(); done || err != nil {
			return err
		}
	}
	a, _ := f.readAddress()
	return fmt.Errorf("embedded broker: another process (pid %d) has locked %s and does not answer; stop it", a.PID, f.dir)
}

// serveIfFree may leave heir locked.
func (f *Folder) serveIfFree() error {
	if f.serving != nil {
		return nil
	}
	for _, lock := range []*flock.Flock{f.heir, f.lock} {
		if got, err := lock.TryLock(); err != nil {
			return fmt.Errorf("embedded broker: %w; set data_dir to a local folder that can be written", err)
		} else if !got {
			return nil
		}
	}
	if err := f.serve(); err != nil {
		return errors.Join(fmt.Errorf("embedded broker in %s: %w", f.dir, err), f.lock.Unlock())
	}
	return nil
}

func (f *Folder) readAddress() (a address, err error) {
	data, err := os.ReadFile(f.addressFile())
	if err == nil {
		err = json.Unmarshal(data, &a)
	}
	return a, err
}

// connect returns nil if the server is not up yet, or is on its way out.
func (f *Folder) connect() *natslink.Conn {
	a, err := f.readAddress()
	if err != nil {
		return nil
	}
	c, err := a.connect(f.log)
	if err != nil {
		return nil
	}
	_, err = c.Subscribe(retireSubject, func(*nats.Msg) { c.Retire() })
	// A retiring server removes the file and then waits for its clients. If the file is still there, it
	// will wait for this one.
	if again, _ := f.readAddress(); err != nil || again != a {
		c.Close()
		return nil
	}
	return c
}

func (a address) connect(log *slog.Logger) (*natslink.Conn, error) {
	options := nats.GetDefaultOptions()
	options.Url, options.Token = a.URL, a.Token
	return natslink.Connect(options, log)
}

// Close stops serving, once other processes have finished the calls that they have under way.
func (f *Folder) Close() error {
	f.mu.Lock()
	f.closed = true
	err := f.retire(farewell)
	f.mu.Unlock()
	f.watchers.Wait()
	return err
}
