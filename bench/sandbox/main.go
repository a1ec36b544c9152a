// Command sandbox measures what the sandbox costs, as ratios to wazero with no limits and to its peers.
//
//	go run ./sandbox             the time of a message
//	go run ./sandbox neighbour   an honest module beside one that spins
//	go run ./sandbox crashes     what 100,000 crashes leave behind
//	go run ./sandbox deadlines   how late each untrusted module stops
//	go run ./sandbox idle        what 1,000 idle modules cost
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"text/tabwriter"

	"github.com/wasmworker/wasmworker/host"
)

var (
	rounds = flag.Int("rounds", 21, "how many times each contender is timed")
	only   = flag.String("only", "", "time only the guests whose name has this text")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	measure, ok := map[string]func(*host.Runtime, table){
		"": speed, "neighbour": neighbour, "crashes": crashes, "deadlines": deadlines, "idle": idle,
	}[flag.Arg(0)]
	if !ok {
		log.Fatalf("there is no measure %q; give none, or neighbour, crashes, deadlines or idle", flag.Arg(0))
	}
	sandbox := must(host.NewRuntime(host.Options{}))
	defer sandbox.Close()
	runtime.GOMAXPROCS(sandbox.Slots() + 2) // as wasmworker does
	out := table{tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)}
	measure(sandbox, out)
	check(out.Flush())
}

type table struct{ *tabwriter.Writer }

// row prints cells that are separated by tabs.
func (t table) row(format string, args ...any) { fmt.Fprintf(t, format+"\n", args...) }

func met(ok bool) string {
	if ok {
		return "met"
	}
	return "MISSED"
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
