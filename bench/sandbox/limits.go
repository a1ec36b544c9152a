package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/bench/internal/rig"
	"github.com/wasmworker/wasmworker/host"
	"github.com/wasmworker/wasmworker/internal/testkit"
)

var expectedCrash = regexp.MustCompile(`(?m)^;; expect: crash (\w+)$`)

// A crasher is a module of testdata/untrusted that always crashes.
type crasher struct {
	name, reason string
	module       *host.Module
}

func crashers(sandbox *host.Runtime, settings func(reason string) host.Settings) (all []crasher) {
	for _, file := range rig.Must(filepath.Glob(testkit.Path("testdata", "untrusted", "*.wat"))) {
		if match := expectedCrash.FindSubmatch(rig.Must(os.ReadFile(file))); match != nil {
			c := crasher{name: filepath.Base(file), reason: string(match[1])}
			s := settings(c.reason)
			s.AllowPublish = []string{"q"}
			c.module = rig.Must(sandbox.Load(context.Background(), wat("untrusted", c.name), s))
			all = append(all, c)
		}
	}
	return all
}

func (c crasher) crash() {
	result := rig.Must(c.module.Handle(context.Background(), &abi.Message{Payload: []byte(`{"n":1}`)}))
	if result.Reason != c.reason {
		log.Fatalf("%s: %s %s, not %s: %s", c.name, result.Verdict, result.Reason, c.reason, result.Description)
	}
}

// deadlines times the whole call, with the reset, so it overstates how late the handler stops.
func deadlines(sandbox *host.Runtime, out rig.Table) {
	const timeout, allowed = 30 * time.Millisecond, 20 * time.Millisecond
	out.Row("module\tmedian, late by\tworst\ttarget\t")
	for _, c := range crashers(sandbox, func(string) host.Settings { return host.Settings{Timeout: timeout} }) {
		if c.reason != abi.ReasonTimeout {
			continue
		}
		late := make([]time.Duration, *rounds)
		for i := range late {
			start := time.Now()
			c.crash()
			late[i] = (time.Since(start) - timeout).Round(time.Microsecond)
		}
		slices.Sort(late)
		worst := late[len(late)-1]
		out.Row("%s\t%s\t%s\t%s\t%s", c.name, late[len(late)/2], worst, allowed, rig.Met(worst <= allowed))
	}
}

// crashes gives each kind the same time, not the same count: a trap takes a thousandth of a flood's.
func crashes(sandbox *host.Runtime, out rig.Table) {
	all := crashers(sandbox, func(reason string) host.Settings {
		if reason == abi.ReasonTimeout {
			return host.Settings{Timeout: 200 * time.Microsecond, Memory: 16 << 20}
		}
		return host.Settings{Memory: 16 << 20}
	})
	spent, counts, total := make([]time.Duration, len(all)), map[string]int{}, 0
	after := func(n int) testkit.Footprint {
		for ; total < n; total++ {
			i, start := slices.Index(spent, slices.Min(spent)), time.Now()
			all[i].crash()
			// The constant keeps the quickest kinds from being nearly all.
			spent[i] += time.Since(start) + 500*time.Microsecond
			counts[all[i].reason]++
		}
		return rig.Must(testkit.MeasureFootprint())
	}
	first, last := after(1000), after(100_000)
	fmt.Println(len(all), "modules:", counts)
	out.Row("\tafter 1,000\tafter 100,000\tallowed for noise\t")
	row := func(name string, a, b, noise int) {
		out.Row("%s\t%d\t%d\t%d\t%s", name, a, b, noise, rig.Met(b <= a+noise))
	}
	// The pages that idle instances and Go's heap keep warm come and go by several MiB.
	row("resident KiB", first.Resident>>10, last.Resident>>10, 8<<10)
	row("heap KiB", first.Heap>>10, last.Heap>>10, first.Heap>>10/10)
	row("mappings", first.Mappings, last.Mappings, first.Mappings/10)
	row("descriptors", first.Descriptors, last.Descriptors, 0)
	row("goroutines", first.Goroutines, last.Goroutines, 0)
}

// neighbour runs both modules with a worker's default concurrency.
func neighbour(sandbox *host.Runtime, out rig.Table) {
	const concurrency, round = 4, 200 * time.Millisecond
	spinner := rig.Must(sandbox.Load(context.Background(), wat("untrusted", "spin.wat"), host.Settings{Timeout: 50 * time.Millisecond}))
	var longestNap time.Duration
	count := func(honest contender, spinners int) int64 {
		ctx, cancel := context.WithTimeout(context.Background(), round)
		defer cancel()
		var handled atomic.Int64
		var running sync.WaitGroup
		for i := range concurrency + spinners {
			running.Go(func() {
				for ctx.Err() == nil {
					if i >= concurrency {
						_, _ = spinner.Handle(ctx, &abi.Message{}) // It times out or is cancelled.
					} else {
						honest()
						handled.Add(1)
					}
				}
			})
		}
		for spinners > 0 && ctx.Err() == nil {
			start := time.Now()
			time.Sleep(time.Millisecond)
			longestNap = max(longestNap, time.Since(start))
		}
		running.Wait()
		return handled.Load()
	}
	out.Row("honest guest\tspinners\talone, msg/s\tbeside them\tkept\ttarget\t")
	for _, guest := range []struct {
		name string
		wasm []byte
	}{{"Go", goOrders()}, {"Rust", rustOrders()}} {
		honest := sandboxed(context.Background(), sandbox, guest.wasm, order())
		for _, spinners := range []int{concurrency, 64} {
			var alone, beside float64
			for range *rounds {
				alone, beside = alone+float64(count(honest, 0)), beside+float64(count(honest, spinners))
			}
			seconds := round.Seconds() * float64(*rounds)
			out.Row("%s\t%d\t%.0f\t%.0f\t%.0f%%\t40%%\t%s", guest.name, spinners, alone/seconds, beside/seconds, 100*beside/alone, rig.Met(beside >= 0.4*alone))
		}
	}
	fmt.Printf("On %d CPUs, the longest that a sleep of 1 ms took beside the spinners: %s\n", runtime.NumCPU(), longestNap.Round(time.Microsecond))
}

// idle loads modules that differ, so that they share no code, and gives each one message.
func idle(sandbox *host.Runtime, out rig.Table) {
	const modules = 1000
	out.Row("guest\tload, ms\tresident KiB a module\tmappings\tdescriptors\t")
	for name, wasm := range map[string][]byte{"no-op": wat("ack.wat"), "Rust": rustOrders()} {
		before, start, payload := rig.Must(testkit.MeasureFootprint()), time.Now(), order()
		for i := range modules {
			customSection := fmt.Appendf(nil, "\x00\x05\x04%04d", i)
			sandboxed(context.Background(), sandbox, slices.Concat(wasm, customSection), payload)()
		}
		took, after := time.Since(start), rig.Must(testkit.MeasureFootprint())
		out.Row("%s\t%.1f\t%d\t%.1f\t%.1f\t", name, took.Seconds()*1000/modules, (after.Resident-before.Resident)>>10/modules,
			float64(after.Mappings-before.Mappings)/modules, float64(after.Descriptors-before.Descriptors)/modules)
	}
}
