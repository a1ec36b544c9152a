package main

import (
	"math"
	"slices"
	"time"

	"github.com/wasmworker/wasmworker/bench/internal/rig"
	"github.com/wasmworker/wasmworker/internal/service"
)

const (
	window = 5 * time.Second
	// A spinner's time is counted when it reaches its deadline, so a short one keeps the count current.
	spinner = "{module: stamp.wasm, timeout: 20ms, memory: 16MiB, on_crash: drop, "
	forever = time.Hour
)

// over returns what two workers do in the same few seconds, and the longest that /healthz takes meanwhile.
func (s *site) over(first, second string) (a, b service.Status, slowest time.Duration) {
	time.Sleep(time.Second)
	a0, b0 := s.status(first), s.status(second)
	for end := time.Now().Add(window); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
		began := time.Now()
		_, _, err := s.host.Get(ctx, "/healthz")
		rig.Check(err)
		slowest = max(slowest, time.Since(began))
	}
	a, b = s.status(first), s.status(second)
	if a.Backlog == 0 {
		panic("the backlog ran out, so the figure would mean nothing")
	}
	a.CPUSeconds, a.Acknowledged, b.CPUSeconds = a.CPUSeconds-a0.CPUSeconds, a.Acknowledged-a0.Acknowledged, b.CPUSeconds-b0.CPUSeconds
	return a, b, slowest
}

// neighbour runs an honest worker alone, and then beside one whose every message spins.
func (l *lab) neighbour() {
	s := l.site(true, "workers: {honest: {module: stamp.wasm}, spins: {module: stamp.wasm, timeout: 1s, on_crash: drop}}")
	s.start()
	defer s.stop()
	s.send("honest", 0, 80_000, time.Millisecond)
	alone, _, _ := s.over("honest", "spins")
	s.send("spins", 0, 20, forever)
	beside, _, slowest := s.over("honest", "spins")
	kept := float64(beside.Acknowledged) / float64(alone.Acknowledged)
	l.table.Row("an honest worker's throughput beside a spinning one\t%.0f%%\t40%%\t%s", kept*100, rig.Met(kept >= 0.4))
	l.table.Row("slowest /healthz meanwhile\t%s\t100 ms\t%s", milliseconds(slowest), rig.Met(slowest <= 100*time.Millisecond))
}

func (l *lab) fairness() {
	s := l.site(true, "tenants: {honest: {}, greedy: {}}\nworkers:\n"+
		"  long: {module: stamp.wasm, tenant: honest}\n  short: {module: stamp.wasm, tenant: honest, output: out}\n"+
		"  spins: "+spinner+"tenant: greedy, concurrency: 64}")
	s.start()
	s.send("spins", 0, 5000, forever)
	const messages = 500
	time.Sleep(2 * time.Second)
	for n := range messages {
		s.send("short", n, 1, 200*time.Microsecond)
		time.Sleep(5 * time.Millisecond)
	}
	var waits []time.Duration
	for _, st := range s.stamps("short", messages) {
		waits = append(waits, st.done.Sub(st.sent))
	}
	slices.Sort(waits)
	s.send("long", 0, 40_000, time.Millisecond)
	honest, greedy, _ := s.over("long", "spins")
	s.stop()
	share, p99 := honest.CPUSeconds/(honest.CPUSeconds+greedy.CPUSeconds), waits[len(waits)*99/100]
	l.table.Row("an honest tenant's share of the CPU, against 64 spinners\t%.0f%%\t45%%\t%s", share*100, rig.Met(share >= 0.45))
	l.table.Row("its short messages, from publish to verdict, p99\t%s\t20 ms\t%s", milliseconds(p99), rig.Met(p99 <= 20*time.Millisecond))

	s = l.site(true, "tenants: {heavy: {weight: 3}, light: {}}\nworkers:\n"+
		"  heavy: "+spinner+"tenant: heavy, concurrency: 8}\n  light: "+spinner+"tenant: light, concurrency: 16}")
	s.start()
	defer s.stop()
	s.send("heavy", 0, 2000, forever)
	s.send("light", 0, 2000, forever)
	heavy, light, _ := s.over("heavy", "light")
	ratio := heavy.CPUSeconds / light.CPUSeconds
	l.table.Row("shares under the weights 3 and 1\t%.2f to 1\twithin 10%%\t%s", ratio, rig.Met(math.Abs(ratio/3-1) <= 0.1))
}
