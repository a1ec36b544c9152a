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
	"log"
	"runtime"

	"github.com/wasmworker/wasmworker/bench/internal/rig"
	"github.com/wasmworker/wasmworker/host"
)

var (
	rounds = flag.Int("rounds", 21, "how many times each contender is timed")
	only   = flag.String("only", "", "time only the guests whose name has this text")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	measure, ok := map[string]func(*host.Runtime, rig.Table){
		"": speed, "neighbour": neighbour, "crashes": crashes, "deadlines": deadlines, "idle": idle,
	}[flag.Arg(0)]
	if !ok {
		log.Fatalf("there is no measure %q; give none, or neighbour, crashes, deadlines or idle", flag.Arg(0))
	}
	sandbox := rig.Must(host.NewRuntime(host.Options{}))
	defer sandbox.Close()
	runtime.GOMAXPROCS(sandbox.Slots() + 2) // as wasmworker does
	out := rig.NewTable()
	measure(sandbox, out)
	rig.Check(out.Flush())
}
