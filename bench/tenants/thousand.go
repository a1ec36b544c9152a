package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wasmworker/wasmworker/bench/internal/rig"
)

// thousand runs 1,000 workers with distinct modules, on the broker of that name.
func (l *lab) thousand(name string) {
	const workers, woken = 1000, 20
	var settings strings.Builder
	settings.WriteString("defaults: {output: out}\nworkers:\n")
	for n := range workers {
		fmt.Fprintf(&settings, "  w%d: {module: %[1]d.wasm}\n", n)
	}
	s := l.site(name == "RabbitMQ", settings.String())
	for n := range workers {
		s.write(fmt.Sprint(n, ".wasm"), l.module(n))
	}
	first := s.start()
	s.stop()
	restart := s.start()
	time.Sleep(32 * time.Second) // until idle instances have been freed
	idle := rig.Resident(s.host.Pid) / workers

	// The bench's own first publish to a queue is slower than any later one, and is not the host's.
	var waits []time.Duration
	for n := range woken {
		worker := fmt.Sprint("w", n*workers/woken)
		rig.Must(s.local.Broker.Queue(ctx, worker))
		s.send(worker, n, 1, 0)
		st := s.stamps(worker, 1)[0]
		waits = append(waits, st.done.Sub(st.sent))
	}
	s.stop()
	slices.Sort(waits)
	l.table.Row("%s: the whole host's memory when idle, for each worker\t%.2f MiB\t1 MiB\t%s", name, idle, rig.Met(idle < 1))
	l.table.Row("%s: ready after a restart (first start: %.0f s)\t%.1f s\t10 s\t%s", name, first.Seconds(), restart.Seconds(), rig.Met(restart <= 10*time.Second))
	l.table.Row("%s: from publish to verdict after idling, median (slowest: %s)\t%s\t10 ms\t%s",
		name, milliseconds(waits[woken-1]), milliseconds(waits[woken/2]), rig.Met(waits[woken/2] < 10*time.Millisecond))
}
