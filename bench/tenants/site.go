package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/wasmworker/wasmworker/bench/internal/rig"
	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/admin"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/service"
	"github.com/wasmworker/wasmworker/internal/testkit"
	"github.com/wasmworker/wasmworker/internal/testkit/program"
	"github.com/wasmworker/wasmworker/internal/testkit/rabbit"
)

type lab struct {
	program program.Program
	node    *rabbit.Node
	stamp   []byte
	table   rig.Table
}

func buildStamp() []byte {
	return rig.Build("guest", func(dir string) *exec.Cmd {
		return rig.Tool("zig", "cc", "--target=wasm32-freestanding", "-O2", "-s", "-nostdlib", "-Wl,--no-entry", "-Wl,-z,stack-size=65536",
			"-o", filepath.Join(dir, "guest"), testkit.Path("bench", "tenants", "testdata", "stamp.c"))
	})
}

// module returns a module that differs from that of every other serial number.
func (l *lab) module(serial int) []byte {
	patched := bytes.Replace(l.stamp, []byte("serial 00000000"), fmt.Appendf(nil, "serial %08d", serial+1), 1)
	if bytes.Equal(patched, l.stamp) {
		rig.Check(fmt.Errorf("the module has no serial number"))
	}
	return patched
}

// A site is a folder with a config and a broker of its own.
type site struct {
	program.Program
	config *config.Config
	host   *program.Host
	api    *admin.Client
	local  *service.Service
}

func (l *lab) site(onRabbitMQ bool, settings string) *site {
	s := &site{Program: l.program}
	s.Dir = rig.Must(os.MkdirTemp(l.program.Dir, "site"))
	if onRabbitMQ {
		settings += fmt.Sprintf("\nstate: {url: embedded}\nbroker: {url: %q}", rig.Must(l.node.AddVHost(ctx, filepath.Base(s.Dir))))
	}
	s.write(config.DefaultFile, []byte(settings))
	s.write("stamp.wasm", l.stamp)
	s.config = rig.Must(config.Load(config.Sources{File: filepath.Join(s.Dir, config.DefaultFile)}))
	return s
}

func (s *site) write(name string, content []byte) {
	rig.Check(os.WriteFile(filepath.Join(s.Dir, name), content, 0o600))
}

// start returns how long the host took to be ready.
func (s *site) start() time.Duration {
	began := time.Now()
	s.host = rig.Must(s.Start(ctx))
	for status := 0; status != http.StatusOK; time.Sleep(50 * time.Millisecond) {
		var err error
		if status, _, err = s.host.Get(ctx, "/readyz"); err != nil {
			log := s.host.Stop(syscall.SIGTERM).Stderr
			rig.Check(fmt.Errorf("%w; the log ends: %s", err, log[max(len(log)-500, 0):]))
		}
	}
	took := time.Since(began)
	s.api = rig.Must(admin.Remote(s.config, "", ""))
	s.local = rig.Must(service.Connect(ctx, s.config, slog.New(slog.DiscardHandler)))
	return took
}

func (s *site) stop() {
	s.api.Close()
	s.local.Close()
	rig.Check(s.host.Stop(syscall.SIGTERM).Err())
}

func (s *site) status(worker string) service.Status {
	return rig.Must(admin.GetWorker.Call(ctx, s.api, admin.WorkerRef{Worker: worker})).Status
}

// send queues messages numbered from first, each for so much work.
func (s *site) send(queue string, first, count int, work time.Duration) {
	publications := make([]broker.Publication, count)
	for i := range publications {
		body := fmt.Appendf(nil, "[%d,%d,%d]", work.Microseconds(), first+i, time.Now().UnixNano())
		publications[i] = broker.Publication{To: broker.Address{Queue: queue}, Message: broker.Message{Body: body}}
	}
	rig.Check(<-s.local.Broker.Publish(ctx, publications...))
}

// A stamp is what the handler wrote of one message.
type stamp struct {
	number     int64
	sent, done time.Time
}

// stamps waits until a worker has acknowledged so many messages, and reads its output.
func (s *site) stamps(worker string, count int) (stamps []stamp) {
	for s.status(worker).Acknowledged < int64(count) {
		time.Sleep(50 * time.Millisecond)
	}
	rig.Check(s.local.Broker.Browse(ctx, s.config.Workers[worker].Output, broker.BrowseOptions{Owned: true}, func(d *broker.Delivery) (broker.Removal, error) {
		var payload [3]int64
		err := json.Unmarshal(d.Body[8:], &payload)
		stamps = append(stamps, stamp{payload[1], time.Unix(0, payload[2]), time.Unix(0, int64(binary.LittleEndian.Uint64(d.Body)))})
		return broker.Remove(), err
	}))
	return stamps
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
