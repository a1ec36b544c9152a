package main

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/worker"
)

func dlqCommand(c *cli) *cobra.Command {
	return group("dlq", "Look at dead letters", dlqList(c))
}

func dlqList(c *cli) *cobra.Command {
	var limit uint
	cmd := &cobra.Command{
		Use:   "list WORKER",
		Short: "Show a worker's dead letters, and leave them where they are",
		Args:  takes(1, 1),
		RunE: c.onBroker(func(ctx context.Context, conf *config.Config, b broker.Broker, args []string) error {
			w, configured := conf.Workers[args[0]]
			if !configured { // as `run MODULE --queue Q` names them
				w = config.Worker{Queue: args[0], DLQ: config.DLQ(args[0] + ".dlq")}
			}
			if w.DLQ == config.NoDLQ {
				return badInput("workers.%s.dlq is false, so its dead letters are not kept", args[0])
			}
			_, _, served := conf.Serving(string(w.DLQ))
			options := broker.BrowseOptions{Limit: int(limit), Owned: !served}
			err := c.printMessages(ctx, b, string(w.DLQ), options, func(d *broker.Delivery) (shownMessage, bool) {
				from := d.Header(worker.HeaderQueue) // workers may share a dead-letter queue
				return showDeadLetter(d), from == "" || from == w.Queue
			})
			switch {
			case errors.Is(err, broker.ErrNotFound) && configured:
				return nil // the worker has never run
			case errors.Is(err, broker.ErrNotFound):
				return noSuchWorker(conf, args[0])
			}
			return err
		}),
	}
	cmd.Flags().UintVar(&limit, "limit", 0, "show at most `N` (default: all)")
	return cmd
}

func showDeadLetter(d *broker.Delivery) shownMessage {
	m := showMessage(d)
	m.failure = &failure{
		Reason: d.Header(worker.HeaderReason), Description: d.Header(worker.HeaderDescription),
		Module: d.Header(worker.HeaderModule), FailedAt: d.Header(worker.HeaderFailedAt), Stack: d.Header(worker.HeaderStack),
	}
	m.Attempts, _ = strconv.Atoi(strings.TrimSpace(d.Header(worker.HeaderAttempts)))
	return m
}
