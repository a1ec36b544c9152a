package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/guests"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/service"
	"github.com/wasmworker/wasmworker/worker"
)

const demoMessages = 2000

const demoConfig = `# Each run of the demo writes this file again and empties its queues. Copy it to keep your changes.
data_dir: data
workers:
  invoices:
    module: invoice.wasm
    output: documents
    retry: {delay: 500ms}
`

func demoCommand(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Run the invoice example on the embedded broker",
		Long: "Queue 2,000 invoices on the embedded broker and render them with a sandboxed handler.\n" +
			"The demo keeps its module, config and queues in the folder demo of the data folder, and touches nothing else.",
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			outer, err := c.load(cmd, choice{})
			if err != nil {
				return err
			}
			if cmd.Flags().Changed("broker") && outer.Broker.Kind() != config.Embedded {
				return badInput("the demo empties its queues, so it keeps to the embedded broker; it ends with the command that takes its handler to yours")
			}
			folder, err := service.DataFolder(outer, "demo")
			if err != nil {
				return err
			}
			lock := flock.New(filepath.Join(folder, "lock"))
			if locked, err := lock.TryLock(); !locked {
				return errors.Join(err, fmt.Errorf("another demo is running in %s; wait for it, or choose another --data-dir", folder))
			}
			defer lock.Close()
			return c.demo(cmd.Context(), folder)
		},
	}
}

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

func (c *cli) demo(ctx context.Context, folder string) error {
	summary := demoSummary{Config: filepath.Join(folder, config.DefaultFile), Reasons: map[string]int64{}}
	module := filepath.Join(folder, "invoice.wasm")
	if err := errors.Join(os.WriteFile(module, guests.Invoice(), 0o600), os.WriteFile(summary.Config, []byte(demoConfig), 0o600)); err != nil {
		return err
	}
	conf, err := config.Load(config.Sources{File: summary.Config})
	if err != nil {
		return err
	}
	c.setLog(slog.LevelError) // the summary tells of retries and dead letters
	notice("Loading the invoice handler into the sandbox…")
	s, err := c.openService(ctx, conf)
	if err != nil {
		return err
	}
	defer s.Close()
	if err := emptyQueues(ctx, conf, s.Broker); err != nil {
		return err
	}

	notice("Queueing %d invoices: some meet a busy ledger, some are unknown, and one is not JSON…", demoMessages)
	began := time.Now()
	if summary.Sent, err = sendLines(ctx, s.Broker, broker.Publication{To: broker.Address{Queue: "invoices"}}, demoInvoices()); err != nil {
		return err
	}
	stopProgress := showProgress(s.Workers[0].Counts)
	if err = s.Start(ctx); err == nil {
		err = s.RunUntilEmpty(ctx, c.force)
	}
	s.Drain(c.force)
	stopProgress()
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	summary.Seconds, summary.Requeues = time.Since(began).Seconds(), s.Workers[0].Counts().Requeued
	if err := summary.read(ctx, s.Broker); err != nil {
		return err
	}
	c.out.result(summary, func() { summary.print(c.out, module) })
	if summary.Rendered+summary.DeadLetters != summary.Sent {
		return errors.New("the counts do not add up; is another program using the demo's queues?")
	}
	return nil
}

func emptyQueues(ctx context.Context, conf *config.Config, b broker.Topology) error {
	for _, q := range conf.Queues() {
		if err := b.DeleteQueue(ctx, q.Name); err != nil && !errors.Is(err, broker.ErrNotFound) {
			return err
		}
		if err := b.CreateQueue(ctx, q); err != nil {
			return err
		}
	}
	return nil
}

func demoInvoices() io.Reader {
	var lines strings.Builder
	for id := 1; id <= demoMessages; id++ {
		if id == 13 {
			lines.WriteString("please render invoice 13\n")
		} else {
			fmt.Fprintf(&lines, "{\"InvoiceId\":%d}\n", id)
		}
	}
	return strings.NewReader(lines.String())
}

// showProgress draws a bar on a terminal, and elsewhere prints a line now and then.
func showProgress(counts func() worker.Counts) (stop func()) {
	every, start, end := 500*time.Millisecond, "", "\n"
	if term.IsTerminal(int(os.Stderr.Fd())) {
		every, start, end = 50*time.Millisecond, "\r", ""
	}
	var shown string
	show := func() {
		const width = 30
		n := counts()
		done := min(n.Acknowledged+n.DeadLettered, demoMessages)
		bar := strings.Repeat("#", int(done*width/demoMessages))
		if line := fmt.Sprintf("[%-*s] %4d/%d done, %d retries, %d dead letters", width, bar, done, demoMessages, n.Requeued, n.DeadLettered); line != shown {
			fmt.Fprint(os.Stderr, start, line, end)
			shown = line
		}
	}
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for ticks := time.Tick(every); ; show() {
			select {
			case <-ticks:
			case <-stopping:
				return
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
		if show(); end == "" {
			fmt.Fprintln(os.Stderr)
		}
	}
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
	out.line("  %s dlq list invoices --limit 3 -c %s", self, shellWord(d.Config))
	out.line("  %s queue peek documents --limit 1 -c %s", self, shellWord(d.Config))
	out.line("  %s run %s --queue invoices --broker amqp://localhost   # the same handler on RabbitMQ", self, shellWord(module))
}

// shellWord quotes a path if a shell would split or expand it.
func shellWord(s string) string {
	if !strings.ContainsAny(s, " \t'\"$&;|<>()*?[]#~`!{}") {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
