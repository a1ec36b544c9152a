// Chaos runs the wasmworker binary under seeded faults against real brokers, and accounts for every
// message that a broker confirmed. docs/chaos.md describes the faults and the checks.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/wasmworker/wasmworker/internal/testkit/program"
)

// These divide the work so that the rounds take about as long as one another.
var (
	messageShares = map[string]int{embedded: 43, natsServer: 45, rabbitNode: 9, cluster: 3}
	faultShares   = map[string]int{embedded: 36, natsServer: 29, rabbitNode: 21, cluster: 14}
)

// share returns a broker's part of a total, rounded up.
func share(total int, shares map[string]int, name string, brokers []string) int {
	whole := 0
	for _, other := range brokers {
		whole += shares[other]
	}
	return (total*shares[name] + whole - 1) / whole
}

func main() {
	log.SetFlags(log.Ltime | log.LUTC)
	g := &rig{logf: log.Printf, longSilence: 20 * time.Second}
	var names []string
	for _, f := range faults {
		names = append(names, f.name)
	}
	brokers, kinds := allBrokers, []string(nil)
	messages := flag.Int("messages", 1_000_000, "how many messages to have confirmed, over all brokers")
	count := flag.Int("faults", 200, "how many faults to inject, over all brokers")
	flag.Func("brokers", "a `list` out of "+strings.Join(allBrokers, ",")+" (default all)", list(&brokers, allBrokers))
	flag.Func("only", "a `list` out of "+strings.Join(names, ",")+" (default all)", list(&kinds, names))
	flag.Uint64Var(&g.seed, "seed", 1, "decides the messages, the faults and their order")
	flag.DurationVar(&g.patience, "patience", 2*time.Minute, "how long to wait for what should happen at once")
	flag.StringVar(&g.binary, "binary", "", "the `path` of a wasmworker to try (default: build one)")
	flag.Parse()
	if *messages < 1 || *count < 0 || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := g.run(brokers, *messages, *count, kinds); err != nil {
		log.Fatal(err)
	}
}

func list(into *[]string, valid []string) func(string) error {
	return func(text string) error {
		*into = slices.Compact(slices.Sorted(strings.SplitSeq(text, ",")))
		for _, name := range *into {
			if !slices.Contains(valid, name) {
				return fmt.Errorf("%q is none of %s", name, strings.Join(valid, ", "))
			}
		}
		return nil
	}
}

// run plays a round on each broker, all at once: much of a round is spent waiting.
func (g *rig) run(brokers []string, messages, count int, kinds []string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if g.root, err = os.MkdirTemp("", "wasmworker-chaos-"); err != nil {
		return err
	}
	if err := g.build(ctx); err != nil {
		return errors.Join(err, os.RemoveAll(g.root))
	}
	results := make([]result, len(brokers))
	var rounds sync.WaitGroup
	for i, name := range brokers {
		rounds.Go(func() {
			results[i] = g.play(ctx, name, share(messages, messageShares, name, brokers), share(count, faultShares, name, brokers), kinds)
			if err := results[i].err; err != nil {
				g.logf("%s: %v", name, err)
			}
		})
	}
	rounds.Wait()
	if !report(os.Stdout, results) {
		return fmt.Errorf("FAILED with -seed %d; the logs are in %s", g.seed, g.root)
	}
	return os.RemoveAll(g.root)
}

// build builds the binary and the module, and compiles that once for all hosts.
func (g *rig) build(ctx context.Context) (err error) {
	p := program.Program{Dir: g.root}
	if g.binary == "" {
		p, err = program.Build(ctx, g.root)
	} else {
		p.Binary, err = filepath.Abs(g.binary)
	}
	if err != nil {
		return err
	}
	g.binary, g.module = p.Binary, filepath.Join(g.root, "handler.wasm")
	if err := program.BuildReactor(ctx, "./internal/chaos/handler", g.module); err != nil {
		return err
	}
	return p.Run(ctx, "", "check", g.module).Err()
}
