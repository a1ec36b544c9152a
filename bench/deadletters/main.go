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
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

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
		check(json.NewEncoder(os.Stdout).Encode(measure(ctx, flag.Arg(0))))
		return
	}
	node := must(rabbit.Start(ctx, rabbit.Options{}))
	defer node.Close()
	take := func(n int, names ...string) map[string]figure {
		figures := map[string]figure{}
		for _, name := range names {
			cmd := exec.Command(must(os.Executable()), "-url", node.URL(), "-n", fmt.Sprint(n), "-type", *kind, name)
			cmd.Stderr = os.Stderr
			var f figure
			before := cpuOf(node)
			check(json.Unmarshal(must(cmd.Output()), &f))
			log.Printf("%7d %-12s %6.2f s; CPU: client %.2f s, broker %.2f s", n, name, f.Took.Seconds(),
				(cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), cpuOf(node)-before)
			figures[name] = f
		}
		return figures
	}
	steps := []string{"fill", "page", "summary", "list", "replay"}
	small := take(*count/10, steps...)
	full := take(*count, append(steps, "fill", "bare look", "bare replay")...)

	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer out.Flush()
	row := func(name, figure, target string, ok bool) {
		verdict := "met"
		if !ok {
			verdict = "MISSED"
		}
		fmt.Fprintf(out, "%s\t%s\t%s\t%s\n", name, figure, target, verdict)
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

// cpuOf returns the seconds that a node has computed for, or 0 where there is no /proc.
func cpuOf(node *rabbit.Node) (seconds float64) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", must(node.PID())))
	if fields := strings.Fields(string(stat)); len(fields) > 14 {
		seconds = (must(strconv.ParseFloat(fields[13], 64)) + must(strconv.ParseFloat(fields[14], 64))) / 100
	}
	return seconds
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
