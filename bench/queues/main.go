// Command queues measures the built binary, with default settings, on real brokers. Each figure is a
// ratio to a bare client that does the same broker work in the same run, turn and turn about.
//
//	go run ./queues [-scale 0.1] [-sections noop,matrix] [-changes 2] [-cells "quorum, .*output"]
//
// A run fills a queue, and is timed while that is worked off. Then it is checked:
// every message must have ended as it should, and the queue must be empty.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/wasmworker/wasmworker/bench/internal/rig"
)

var (
	chosen   = flag.String("sections", "", "run only these, with commas between them: "+strings.Join(names(), ", "))
	cells    = flag.String("cells", "", "run only the cells of the matrix whose name matches this regular expression")
	changes  = flag.Int("changes", 1, "run the cells of the matrix that differ from the plainest in up to this many ways; 5 is all")
	scale    = flag.Float64("scale", 1, "multiply the number of messages by this")
	rounds   = flag.Int("rounds", 0, "how many times each contender runs (default 3, and 5 in the section noop)")
	binary   = flag.String("binary", "", "measure this binary, and build none")
	profiles = flag.String("profile", "", "build the binary so that each process leaves profiles of its CPU time and allocations in this folder")
	verbose  = flag.Bool("v", false, "log each run")
)

var ctx = context.Background()

type section struct {
	name, title string
	run         func(*lab, rig.Table)
}

var sections = []section{
	{"noop", "A no-op handler on a quorum queue, 100 B", noop},
	{"retries", "Every message failing once on a quorum queue, 100 B", retries},
	{"matrix", "The matrix: 100 B, bare, ack, concurrency 4 and one host, unless the cell says otherwise", matrix},
	{"latency", "From a publish to the arrival of its output, one message at a time", latency},
	{"cores", "A handler that computes", cores},
	{"commands", "Commands, each as a whole process", commands},
	{"backlog", "send --lines to a quorum queue, and a host that works it off", backlog},
	{"pending", "Retries that wait an hour on RabbitMQ", pending},
}

func names() (all []string) {
	for _, s := range sections {
		all = append(all, s.name)
	}
	return all
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	wanted := names()
	if *chosen != "" {
		wanted = strings.Split(*chosen, ",")
	}
	for _, name := range wanted {
		if !slices.Contains(names(), name) {
			log.Fatalf("there is no section %q; choose from %s", name, strings.Join(names(), ", "))
		}
	}
	l := newLab()
	defer l.close()
	for _, s := range sections {
		if slices.Contains(wanted, s.name) {
			began, out := time.Now(), rig.NewTable()
			fmt.Printf("%s\n\n", s.title)
			s.run(l, out)
			rig.Check(out.Flush())
			fmt.Fprintf(os.Stdout, "(%.0f s)\n\n", time.Since(began).Seconds())
		}
	}
}

// scaled returns a number of messages.
func scaled(n int) int { return max(int(float64(n)**scale), 20) }
