// Tenants measures the built binary as a shared host: swaps under load, the sharing of the CPU, and a
// thousand workers. Arguments pick from swaps, neighbour, fairness, thousand and thousand-rabbitmq.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/wasmworker/wasmworker/bench/internal/rig"
	"github.com/wasmworker/wasmworker/internal/testkit/program"
	"github.com/wasmworker/wasmworker/internal/testkit/rabbit"
)

var ctx = context.Background()

func main() {
	dir := rig.Must(os.MkdirTemp("", "bench-tenants-"))
	defer os.RemoveAll(dir)
	l := &lab{program: rig.Must(program.Build(ctx, dir)), stamp: buildStamp(), table: rig.NewTable()}
	l.node = rig.Must(rabbit.Start(ctx, rabbit.Options{}))
	defer l.node.Close()

	parts := map[string]func(){
		"swaps": l.swaps, "neighbour": l.neighbour, "fairness": l.fairness,
		"thousand": func() { l.thousand("embedded") }, "thousand-rabbitmq": func() { l.thousand("RabbitMQ") },
	}
	chosen := os.Args[1:]
	if len(chosen) == 0 {
		chosen = []string{"swaps", "neighbour", "fairness", "thousand", "thousand-rabbitmq"}
	}
	for _, name := range chosen {
		if parts[name] == nil {
			log.Panicf("there is no part %q", name)
		}
		l.table.Row("%s\tresult\ttarget\t", name)
		parts[name]()
		rig.Check(l.table.Flush())
		fmt.Println()
	}
}
