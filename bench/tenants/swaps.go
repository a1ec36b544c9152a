package main

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wasmworker/wasmworker/bench/internal/rig"
	"github.com/wasmworker/wasmworker/internal/admin"
)

// swaps deploys 1,000 modules to a worker that always has a backlog, and looks for gaps between the
// ends of its messages.
func (l *lab) swaps() {
	s := l.site(true, "workers: {w: {module: managed, output: out}}")
	s.start()
	defer s.stop()
	deploy := func(serial int) {
		rig.Must(admin.Deploy.Call(ctx, s.api, admin.Deployment{WorkerRef: admin.WorkerRef{Worker: "w"}, Upload: admin.Upload{Content: bytes.NewReader(l.module(serial))}}))
	}
	deploy(0)

	var sent int
	var enough atomic.Bool
	var feeding sync.WaitGroup
	feeding.Go(func() {
		for ; !enough.Load(); time.Sleep(50 * time.Millisecond) {
			for done := s.status("w").Acknowledged; int64(sent)-done < 10_000; sent += 500 {
				s.send("w", sent, 500, 200*time.Microsecond)
			}
		}
	})
	time.Sleep(4 * time.Second)
	steady := time.Now()
	time.Sleep(5 * time.Second)
	began := time.Now()
	var early float64
	for serial := 1; serial <= 1000; serial++ {
		if deploy(serial); serial == 200 {
			early = rig.Resident(s.host.Pid)
		}
	}
	ended, late := time.Now(), rig.Resident(s.host.Pid)
	enough.Store(true)
	feeding.Wait()

	stamps, numbers := s.stamps("w", sent), map[int64]bool{}
	slices.SortFunc(stamps, func(a, b stamp) int { return a.done.Compare(b.done) })
	var pause, usual time.Duration
	for i, st := range stamps {
		if numbers[st.number] = true; i == 0 || st.done.Before(steady) || st.done.After(ended) {
			continue
		}
		if gap := st.done.Sub(stamps[i-1].done); st.done.Before(began) {
			usual = max(usual, gap)
		} else {
			pause = max(pause, gap)
		}
	}
	l.table.Row("lost, of %d messages over 1,000 swaps in %.0f s\t%d\t0\t%s", sent, ended.Sub(began).Seconds(), sent-len(numbers), rig.Met(sent == len(numbers)))
	l.table.Row("longest pause (%s in 5 s with no swap)\t%s\t50 ms\t%s", milliseconds(usual), milliseconds(pause), rig.Met(pause <= 50*time.Millisecond))
	l.table.Row("memory after 200 and 1,000 swaps\t%.0f and %.0f MiB\twithin 10%%\t%s", early, late, rig.Met(late <= 1.1*early))
}
