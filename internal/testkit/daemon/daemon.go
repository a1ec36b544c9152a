// Package daemon runs a server for a test or a benchmark, and never lets it outlive its starter.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Daemon is a server that can be killed and started again on the same address and folder.
type Daemon struct {
	// Address is on loopback. Dir is removed at Close.
	Address, Dir string
	// Command is the program and its arguments.
	Command []string
	// Ready is what the server's log says once it serves.
	Ready string

	leash  io.Closer
	exited chan struct{}
}

// New picks a port and makes a folder. Set Command and Ready, then call Start.
func New() (*Daemon, error) {
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "wasmworker-server-")
	return &Daemon{Address: "127.0.0.1:" + port, Dir: dir}, err
}

// reserved holds the UDP twin of each port that was given out, for the life of the process. A TCP port
// looks free to others until its server has started, and whenever that is down.
var reserved sync.Map

// FreePort returns a loopback port that nothing uses, and that no other caller gets, in any process. It
// is below those that the system gives to outgoing connections.
func FreePort() (port string, err error) {
	for range 100 {
		port = strconv.Itoa(10_000 + rand.IntN(22_000))
		if err = reserve("127.0.0.1:" + port); err == nil {
			return port, nil
		}
	}
	return "", err
}

func reserve(address string) error {
	twin, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	reserved.Store(address, twin)
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	return listener.Close()
}

// Port is that of Address.
func (d *Daemon) Port() string { return strings.TrimPrefix(d.Address, "127.0.0.1:") }

// The shell kills the server by its id when its own input closes, as it does when the starter dies.
const leashed = `exec 3<&0
"$@" </dev/null &
server=$!
(read -r _ <&3; kill -KILL $server) &
watcher=$!
wait $server
kill $watcher 2>/dev/null`

// Start starts the server, the first time or after Kill, and waits until it serves.
func (d *Daemon) Start(ctx context.Context) error {
	log, err := os.Create(filepath.Join(d.Dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command("sh", append([]string{"-c", leashed, "sh"}, d.Command...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = d.Dir, log, log
	if d.leash, err = cmd.StdinPipe(); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	d.exited = exited
	go func() {
		_ = cmd.Wait() // the log says why
		close(exited)
	}()
	for !strings.Contains(d.Log(), d.Ready) {
		select {
		case <-time.After(5 * time.Millisecond):
			continue
		case <-exited:
			err = errors.New("it exited")
		case <-ctx.Done():
			err = ctx.Err()
		}
		d.Kill()
		return fmt.Errorf("starting %s: %w\n%s", d.Command[0], err, d.Log())
	}
	return nil
}

// Log returns what the server has printed since it last started.
func (d *Daemon) Log() string {
	text, _ := os.ReadFile(filepath.Join(d.Dir, "log"))
	return string(text)
}

// Kill sends the server SIGKILL, and waits until it is gone.
func (d *Daemon) Kill() {
	if d.exited != nil {
		_ = d.leash.Close()
		<-d.exited
	}
}

// Restart kills the server and starts it again.
func (d *Daemon) Restart(ctx context.Context) error {
	d.Kill()
	return d.Start(ctx)
}

// Close kills the server and removes its folder.
func (d *Daemon) Close() error {
	d.Kill()
	return os.RemoveAll(d.Dir)
}
