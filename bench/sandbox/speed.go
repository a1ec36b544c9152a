package main

import (
	"bytes"
	"context"
	"log"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/bench/internal/rig"
	"github.com/wasmworker/wasmworker/host"
)

// A contender handles one message, and returns the output.
type contender func() []byte

// sandboxed is the contender with default settings: a deadline, a memory limit and a clean state.
func sandboxed(ctx context.Context, sandbox *host.Runtime, wasm, payload []byte) contender {
	module := rig.Must(sandbox.Load(ctx, wasm, host.Settings{}))
	message := &abi.Message{Payload: payload, ID: "1", Attempt: 1}
	return func() []byte {
		result := rig.Must(module.Handle(ctx, message))
		if result.Verdict != abi.Ack {
			log.Fatalf("the guest's verdict is %s: %s", result.Verdict, result.Description)
		}
		return result.Output
	}
}

// race returns the median microseconds of each contender. They take turns in short rounds, so that a
// change in the machine's load meets them all, and they must agree on the output.
func race(contenders ...contender) []float64 {
	const round = 100 * time.Millisecond
	want := slices.Clone(contenders[0]())
	times := make([][]float64, len(contenders))
	for range *rounds {
		for i, handle := range contenders {
			runtime.GC() // Nobody pays for the garbage of the one before.
			if got := handle(); !bytes.Equal(got, want) {
				log.Fatalf("contender %d wrote %q, and the first %q", i, got, want)
			}
			start, n := time.Now(), 0
			for batch := 1; time.Since(start) < round; batch = n/8 + 1 {
				for range batch {
					handle()
				}
				n += batch
			}
			times[i] = append(times[i], time.Since(start).Seconds()*1e6/float64(n))
		}
	}
	medians := make([]float64, len(times))
	for i, t := range times {
		slices.Sort(t)
		medians[i] = t[len(t)/2]
	}
	return medians
}

func speed(sandbox *host.Runtime, out rig.Table) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	out.Row("guest\tagainst\tours, µs\ttheirs, µs\tresult\ttarget\t")
	slower := func(guest, against string, ours, theirs, most float64) {
		out.Row("%s\t%s\t%.1f\t%.1f\t%.2f× the time\tat most %g×\t%s", guest, against, ours, theirs, ours/theirs, most, rig.Met(ours <= most*theirs))
	}
	faster := func(guest, against string, ours, theirs, least float64) {
		out.Row("%s\t%s\t%.1f\t%.1f\t%.1f× faster\t%g×\t%s", guest, against, ours, theirs, theirs/ours, least, rig.Met(theirs >= least*ours))
	}
	type guest struct {
		name  string
		build func() []byte
	}
	selected := func(guests ...guest) []guest {
		return slices.DeleteFunc(guests, func(g guest) bool { return !strings.Contains(g.name, *only) })
	}

	const floor = "wazero, no limits, reused"
	for _, g := range selected(guest{"Go reactor", goOrders}, guest{"Rust reactor", rustOrders}) {
		wasm, payload := g.build(), order()
		t := race(sandboxed(ctx, sandbox, wasm, payload), reused(wasm, payload), inExtism(wasm, payload), renewed(wasm, payload))
		if g.name == "Go reactor" {
			slower(g.name, floor, t[0], t[1], 1.05)
		} else {
			out.Row("%s\t%s\t%.1f\t%.1f\t%+.1f µs\tat most +10 µs\t%s", g.name, floor, t[0], t[1], t[0]-t[1], rig.Met(t[0] <= t[1]+10))
		}
		faster(g.name, "Extism, timeout, reused", t[0], t[2], 5)
		faster(g.name, "wazero, timeout, new instance", t[0], t[3], 25)
	}

	const plain = "wazero, no limits, new instance"
	for _, g := range selected(guest{"Go command", goCommand}, guest{"Rust command", rustCommand}) {
		wasm, short, long := g.build(), order(), []byte("compute")
		command := plainCommand(wasm)
		t := race(sandboxed(ctx, sandbox, wasm, short), command(short))
		faster(g.name+", short", plain, t[0], t[1], 2)
		t = race(sandboxed(ctx, sandbox, wasm, long), command(long))
		slower(g.name+", long", plain, t[0], t[1], 1.3)
	}

	for _, g := range selected(guest{"no-op reactor", func() []byte { return wat("ack.wat") }}) {
		wasm, payload := g.build(), order()
		t := race(sandboxed(ctx, sandbox, wasm, payload), reused(wasm, payload))
		out.Row("%s\t%s\t%.2f\t%.2f\t%+.2f µs\t\t", g.name, floor, t[0], t[1], t[0]-t[1])
	}
}
