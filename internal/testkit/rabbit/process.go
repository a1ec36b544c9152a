package rabbit

import (
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strconv"
	"sync"
)

// supervisor runs a command and kills it, by its id, when standard input closes. The kernel closes
// that pipe when this program dies, so not even a SIGKILL here leaves a server behind.
const supervisor = `
trap '' INT HUP
leftovers=$1
shift
exec 3<&0
"$@" </dev/null 3<&- &
child=$!
{ read -r _ <&3; kill -9 "$child"; } &
watcher=$!
wait "$child"
kill -9 "$watcher" 2>/dev/null
if [ -d "$leftovers" ]; then sleep 1; rm -rf "$leftovers"; fi
`

type process struct {
	lifeline io.Closer
	done     chan struct{}
}

// supervise starts a program that prints to the file log. The folder leftovers, if named, is removed
// after it.
func supervise(env []string, log, leftovers, program string) (*process, error) {
	out, err := os.OpenFile(log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	cmd := exec.Command("sh", "-c", supervisor, "supervisor", leftovers, program)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.Dir = env, out, out, os.TempDir()
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{lifeline: lifeline, done: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // it ends by being killed
		close(p.done)
	}()
	return p, nil
}

func (p *process) kill() {
	if p != nil {
		p.lifeline.Close()
		<-p.done
	}
}

var takenPorts sync.Map

// freePorts picks ports below the range that the kernel gives to outgoing connections, so that none
// of those takes one while its node is down.
func freePorts(ports ...*int) error {
	for try := 0; len(ports) > 0; try++ {
		if try == 1000 {
			return errors.New("found no free port on loopback")
		}
		port := 10000 + rand.IntN(22000)
		if _, taken := takenPorts.LoadOrStore(port, true); taken {
			continue
		}
		if listener, err := net.Listen("tcp", loopback(port)); err == nil {
			listener.Close()
			*ports[0], ports = port, ports[1:]
		}
	}
	return nil
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
