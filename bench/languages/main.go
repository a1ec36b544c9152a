// Command languages measures the same JSON handler, the example "orders", on each SDK. Each is built
// in a new project by its Makefile, and runs with default settings.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/bench/internal/rig"
	"github.com/wasmworker/wasmworker/host"
	"github.com/wasmworker/wasmworker/internal/scaffold"
	"github.com/wasmworker/wasmworker/internal/scaffold/scaffoldtest"
	"github.com/wasmworker/wasmworker/internal/testkit"
)

var (
	rounds = flag.Int("rounds", 201, "how many times each handler is timed")
	only   = flag.String("only", "", "measure only these languages, with commas between them")
)

// A row is one language's figures.
type row struct {
	language     string
	size, memory int64
	cold, cached time.Duration
	ours, floor  *contender
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	dir := rig.Must(os.MkdirTemp("", "bench-languages-"))
	defer os.RemoveAll(dir)
	slots := runtime.GOMAXPROCS(0)
	runtime.GOMAXPROCS(slots + 2) // as wasmworker does
	payload := rig.Must(os.ReadFile(testkit.Path("guests", "orders", "sample.json")))

	var rows []row
	var contenders []*contender
	for _, l := range scaffold.Languages {
		if *only != "" && !slices.Contains(strings.Split(*only, ","), l.Name) {
			continue
		}
		project := filepath.Join(dir, l.Name)
		rig.Check(l.Write(project))
		wasm := rig.Must(scaffoldtest.Build(context.Background(), l, project, scaffoldtest.Example(l, "orders")))
		r := measure(wasm, payload, host.Options{CacheDir: filepath.Join(project, "cache"), Slots: slots})
		r.language = l.Name
		rows, contenders = append(rows, r), append(contenders, r.ours, r.floor)
	}
	race(contenders)
	report(rows)
}

func measure(wasm, payload []byte, options host.Options) row {
	ctx := context.Background()
	load := func() (*host.Runtime, *host.Module, time.Duration) {
		sandbox, began := rig.Must(host.NewRuntime(options)), time.Now()
		module := rig.Must(sandbox.Load(ctx, wasm, host.Settings{}))
		return sandbox, module, time.Since(began)
	}
	first, _, cold := load()
	rig.Check(first.Close())
	_, module, cached := load()
	if !module.Info().Cached {
		log.Fatal("the second load did not come from the cache")
	}
	message := &abi.Message{Payload: payload, ID: "1", Attempt: 1}
	return row{
		size: int64(len(wasm)), memory: rig.Must(module.Handle(ctx, message)).Memory, cold: cold, cached: cached,
		ours:  &contender{handle: func() []byte { return rig.Must(module.Handle(ctx, message)).Output }},
		floor: &contender{handle: floor(wasm, payload)},
	}
}

func report(rows []row) {
	out := rig.NewTable()
	fmt.Fprintln(out, "SDK\tmodule, KiB\tcold load, ms\tcached load, ms\tlinear memory, KiB\tmessage, µs\tfloor, µs\tresult\t")
	times := map[string]float64{}
	for _, r := range rows {
		ours, floor := r.ours.median(), r.floor.median()
		times[r.language] = ours
		fmt.Fprintf(out, "%s\t%d\t%.1f\t%.1f\t%d\t%.1f\t%.1f\t%.2f×, %+.1f µs\t%s\n", r.language, r.size>>10,
			r.cold.Seconds()*1e3, r.cached.Seconds()*1e3, r.memory>>10, ours, floor, ours/floor, ours-floor,
			rig.Met(ours <= max(1.5*floor, floor+10)))
	}
	rig.Check(out.Flush())
	fmt.Println("\nThe floor is the same module on wazero with no limits and no reset. Target: at most 1.5× its time, or 10 µs more.")
	if js, golang := times["js"], times["go"]; js > 0 && golang > 0 {
		fmt.Printf("JavaScript takes %.2f× the time of Go. Target: at most 1×: %s\n", js/golang, rig.Met(js <= golang))
	}
}
