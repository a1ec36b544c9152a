package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/guests"
	"github.com/wasmworker/wasmworker/internal/admin"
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
    owner: billing
    retry: {delay: 500ms}
`

func demoCommand(c *cli) *cobra.Command {
	var stay bool
	cmd := &cobra.Command{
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
			return c.demo(cmd, folder, stay)
		},
	}
	cmd.Flags().BoolVar(&stay, "stay", false, "stay up afterwards, and print a link that logs in to the console")
	cmd.Flags().String("listen", "127.0.0.1:0", "with --stay, the `ADDRESS` of the console")
	return cmd
}

func (c *cli) demo(cmd *cobra.Command, folder string, stay bool) error {
	ctx := cmd.Context()
	summary := demoSummary{Sent: demoMessages, Config: filepath.Join(folder, config.DefaultFile), Reasons: map[string]int64{}}
	module := filepath.Join(folder, "invoice.wasm")
	if err := errors.Join(os.WriteFile(module, guests.Invoice(), 0o600), os.WriteFile(summary.Config, []byte(demoConfig), 0o600)); err != nil {
		return err
	}
	conf, err := config.Load(config.Sources{File: summary.Config, Flags: []config.Flag{{Name: "--listen", Path: []string{"http", "listen"}, Value: cmd.Flag("listen").Value.String()}}})
	if err != nil {
		return service.InputError{Err: err}
	}
	c.level.Set(slog.LevelError) // the summary tells of retries and dead letters
	notice("Loading the invoice handler into the sandbox…")
	s, err := c.openService(ctx, conf)
	if err != nil {
		return err
	}
	defer s.Close()
	if err := errors.Join(emptyQueues(ctx, conf, s.Broker), s.Unit("invoices").SetPaused(ctx, false)); err != nil {
		return err
	}

	notice("Queueing %d invoices: some meet a busy ledger, some are unknown, and one is not JSON…", demoMessages)
	began := time.Now()
	if err := sendInvoices(ctx, s, demoInvoices()); err != nil {
		return err
	}
	stopProgress := showProgress(s.Unit("invoices").Counts)
	if err = s.Start(ctx); err == nil {
		err = s.RunUntilEmpty(ctx)
	}
	s.Drain()
	stopProgress()
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	summary.Seconds, summary.Requeues = time.Since(began).Seconds(), s.Unit("invoices").Counts().Requeued
	if err := summary.read(ctx, s.Broker); err != nil {
		return err
	}
	c.out.result(summary, func() { summary.print(c.out, module) })
	if summary.Rendered+summary.DeadLetters != summary.Sent {
		return errors.New("the counts do not add up; is another program using the demo's queues?")
	}
	if !stay {
		return nil
	}
	server, err := admin.Listen(ctx, s)
	if err != nil {
		return err
	}
	defer server.Close()
	return c.stay(ctx, s, server)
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

func demoInvoices() string {
	var lines strings.Builder
	for id := 1; id <= demoMessages; id++ {
		if id == 13 {
			lines.WriteString("please render invoice 13\n")
		} else {
			fmt.Fprintf(&lines, "{\"InvoiceId\":%d}\n", id)
		}
	}
	return lines.String()
}

func showProgress(counts func() worker.Counts) (stop func()) {
	bar := newProgress()
	show := func() {
		n := counts()
		bar.show(n.Acknowledged+n.DeadLettered, demoMessages, fmt.Sprintf("done, %d retries, %d dead letters", n.Requeued, n.DeadLettered))
	}
	stopping := make(chan struct{})
	var showing sync.WaitGroup
	showing.Go(func() {
		for ticks := time.Tick(50 * time.Millisecond); ; show() {
			select {
			case <-ticks:
			case <-stopping:
				return
			}
		}
	})
	return func() {
		close(stopping)
		showing.Wait()
		show()
		bar.end()
	}
}

// stay keeps the demo's host up, with a few invoices a second so that its charts move.
func (c *cli) stay(ctx context.Context, s *service.Service, server *admin.Server) error {
	defer s.Drain()
	err := s.Start(ctx)
	if err != nil {
		return err
	}
	link := server.URL + "/#token=" + server.Token
	c.out.result(map[string]string{"console": link}, func() {
		c.out.line("")
		c.out.line("The console is at %s", link)
		c.out.line("Ctrl-C stops the demo.")
	})
	for ticks := time.Tick(250 * time.Millisecond); ctx.Err() == nil && err == nil; <-ticks {
		var lines strings.Builder
		for range rand.N(6) {
			fmt.Fprintf(&lines, "{\"InvoiceId\":%d}\n", 1+rand.N(demoMessages))
		}
		err = errors.Join(c.out.flush(), sendInvoices(ctx, s, lines.String()))
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func sendInvoices(ctx context.Context, s *service.Service, lines string) error {
	_, err := admin.Send.Call(ctx, admin.Local(s), admin.Sending{QueueRef: admin.QueueRef{Queue: "invoices"}, Upload: admin.Upload{Content: strings.NewReader(lines)}, Lines: true})
	return err
}
