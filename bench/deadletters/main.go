// Command deadletters measures looks at, and replays of, a deep dead-letter queue on RabbitMQ.
//
//	go run ./deadletters [-n 100000] [-type quorum]
//
// Each figure is taken in a process of its own, as a command would be, so that its memory is its own.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"time"

	"github.com/wasmworker/wasmworker/bench/internal/rig"
	"github.com/wasmworker/wasmworker/internal/testkit/rabbit"
)

var (
	count = flag.Int("n", 100_000, "how many dead letters")
	kind  = flag.String("type", "quorum", "the type of the queues: quorum or classic")
	url   = flag.String("url", "", "for internal use: take one measure on this broker")
)

const source, dlq = "invoices", "invoices.dlq"

// A figure is one measure.
type figure struct {
	Took time.Duration
	Peak float64 // MiB
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	ctx := context.Background()
	if *url != "" {
		rig.Check(json.NewEncoder(os.Stdout).Encode(measure(ctx, flag.Arg(0))))
		return
	}
	node := rig.Must(rabbit.Start(ctx, rabbit.Options{}))
	defer node.Close()
	take := func(n int, names ...string) map[string]figure {
		figures := map[string]figure{}
		for _, name := range names {
			cmd := exec.Command(rig.Must(os.Executable()), "-url", node.URL(), "-n", fmt.Sprint(n), "-type", *kind, name)
			cmd.Stderr = os.Stderr
			var f figure
			before := rig.CPU(rig.Must(node.PID()))
			rig.Check(json.Unmarshal(rig.Must(cmd.Output()), &f))
			log.Printf("%7d %-12s %6.2f s; CPU: client %.2f s, broker %.2f s", n, name, f.Took.Seconds(),
				(cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), rig.CPU(rig.Must(node.PID()))-before)
			figures[name] = f
		}
		return figures
	}
	steps := []string{"fill", "page", "summary", "list", "replay"}
	small := take(*count/10, steps...)
	full := take(*count, append(steps, "fill", "bare look", "bare replay")...)

	out := rig.NewTable()
	defer out.Flush()
	row := func(name, figure, target string, ok bool) {
		out.Row("%s\t%s\t%s\t%s", name, figure, target, rig.Met(ok))
	}
	seconds := func(name string) float64 { return full[name].Took.Seconds() }
	fmt.Fprintf(out, "%d dead letters, %s\tmeasured\ttarget\t\n", *count, *kind)
	row("first page", fmt.Sprintf("%.2f s (a bare client reads all in %.2f s)", seconds("page"), seconds("bare look")), "1 s", seconds("page") <= 1)
	row("summary", fmt.Sprintf("%.2f s", seconds("summary")), "10 s", seconds("summary") <= 10)
	ratio := seconds("bare replay") / seconds("replay")
	row("replay", fmt.Sprintf("%.2f× a bare client (%.1f s against %.1f s)", ratio, seconds("replay"), seconds("bare replay")), "0.7×", ratio >= 0.7)
	for _, name := range steps[1:] {
		at, tenth := full[name].Peak, small[name].Peak
		row("memory of "+name, fmt.Sprintf("%.0f MiB, and %.0f MiB for a tenth", at, tenth), "under 2×", at < 2*tenth)
	}
}
