package rabbit

import (
	"io"
	"os"
	"os/exec"
	"strconv"

	"github.com/wasmworker/wasmworker/internal/testkit/daemon"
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

func freePorts(ports ...*int) error {
	for _, port := range ports {
		free, err := daemon.FreePort()
		if err != nil {
			return err
		}
		*port, _ = strconv.Atoi(free) // it is a number
	}
	return nil
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
