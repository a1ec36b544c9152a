package main

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/worker"
)

// A demoSummary is read from the broker, but for the requeues.
type demoSummary struct {
	Sent        int64            `json:"sent"`
	Rendered    int64            `json:"acknowledged"`
	DeadLetters int64            `json:"dead_lettered"`
	Reasons     map[string]int64 `json:"reasons"`
	Requeues    int64            `json:"requeued"`
	Seconds     float64          `json:"seconds"`
	Config      string           `json:"config"`
}

func (d *demoSummary) read(ctx context.Context, b broker.Inspector) error {
	documents, err := b.Queue(ctx, "documents")
	if err != nil {
		return err
	}
	d.Rendered = int64(documents.Ready)
	return b.Browse(ctx, "invoices.dlq", broker.BrowseOptions{Owned: true}, func(letter *broker.Delivery) (broker.Removal, error) {
		d.DeadLetters++
		d.Reasons[letter.Header(worker.HeaderReason)]++
		return nil, nil
	})
}

func (d *demoSummary) print(out *printer, module string) {
	out.line("")
	out.line("%6d invoices sent", d.Sent)
	out.line("%6d acknowledged, each with its document in the queue \"documents\"", d.Rendered)
	out.line("%6d dead letters", d.DeadLetters)
	for _, reason := range slices.Sorted(maps.Keys(d.Reasons)) {
		out.line("       %4d %s", d.Reasons[reason], reason)
	}
	out.line("")
	out.line("That took %.1f s, with %d retries after a delay.", d.Seconds, d.Requeues)
	out.line("")
	out.line("Try next:")
	self := shellWord(os.Args[0])
	if strings.Contains(self, "go-build") { // a file that `go run` may remove
		self = "go run ./cmd/wasmworker"
	}
	out.line("  %s dlq summary invoices -c %s", self, shellWord(d.Config))
	out.line("  %s queue peek documents --limit 1 -c %s", self, shellWord(d.Config))
	out.line("  %s demo --stay   # again, with the console", self)
	out.line("  %s run %s --queue invoices --broker amqp://localhost   # the same handler on RabbitMQ", self, shellWord(module))
}

// shellWord quotes a path if a shell would split or expand it.
func shellWord(s string) string {
	if !strings.ContainsAny(s, " \t'\"$&;|<>()*?[]#~`!{}") {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
