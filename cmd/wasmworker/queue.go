package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/config"
)

func queueCommand(c *cli) *cobra.Command {
	return group("queue", "Look at queues, and make or remove them",
		queueList(c), queuePeek(c), queueCreate(c), queueBind(c), queuePurge(c), queueDelete(c))
}

func queueList(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:   "list [QUEUE...]",
		Short: "List queues with their counts",
		Long: "List queues with their counts. AMQP cannot list queues, so on RabbitMQ without broker.management_url\n" +
			"it shows those of the config, or those that you name.",
		Args: takes(0, math.MaxInt),
		RunE: c.onBroker(func(ctx context.Context, conf *config.Config, b broker.Broker, names []string) error {
			queues, err := listQueues(ctx, conf, b, names)
			if err != nil {
				return err
			}
			c.out.row("NAME", "TYPE", "STATE", "MESSAGES", "READY", "UNACKNOWLEDGED", "CONSUMERS")
			for _, q := range queues {
				var unacknowledged any // null, where the broker does not say
				if q.Unacknowledged != broker.Unknown {
					unacknowledged = q.Unacknowledged
				}
				messages := q.Ready + max(q.Unacknowledged, 0)
				c.out.result(struct {
					Name           string `json:"name"`
					Type           string `json:"type"`
					State          string `json:"state"`
					Messages       int    `json:"messages"`
					Ready          int    `json:"ready"`
					Unacknowledged any    `json:"unacknowledged"`
					Consumers      int    `json:"consumers"`
				}{q.Name, q.Type, q.State, messages, q.Ready, unacknowledged, q.Consumers}, func() {
					c.out.row(q.Name, cmp.Or(q.Type, "?"), q.State, messages, q.Ready, cmp.Or(unacknowledged, any("?")), q.Consumers)
				})
			}
			return nil
		}),
	}
}

func listQueues(ctx context.Context, conf *config.Config, b broker.Inspector, names []string) (queues []broker.QueueInfo, err error) {
	named := len(names) > 0
	if !named {
		if queues, err = b.Queues(ctx); !errors.Is(err, broker.ErrUnsupported) {
			return queues, err
		}
		for _, q := range conf.Queues() {
			if !strings.HasPrefix(q.Name, broker.InternalPrefix) {
				names = append(names, q.Name)
			}
		}
		if slices.Sort(names); len(names) == 0 {
			return nil, badInput("AMQP cannot list queues; name them, as in `queue list invoices`, or set broker.management_url")
		}
	}
	for _, name := range names {
		q, err := b.Queue(ctx, name)
		if errors.Is(err, broker.ErrNotFound) && !named {
			q, err = broker.QueueInfo{Name: name, State: "missing"}, nil
		}
		if err != nil {
			return nil, err
		}
		queues = append(queues, q)
	}
	return queues, nil
}

func queuePeek(c *cli) *cobra.Command {
	var limit uint
	cmd := &cobra.Command{
		Use:   "peek QUEUE",
		Short: "Show the first messages of a queue, and leave them in it",
		Args:  takes(1, 1),
		RunE: c.onBroker(func(ctx context.Context, conf *config.Config, b broker.Broker, args []string) error {
			if limit == 0 {
				return badInput("--limit counts from 1")
			}
			if name, w, ok := conf.Serving(args[0]); ok && w.OrderBy != "" && conf.Broker.Kind() == config.RabbitMQ {
				return fmt.Errorf("%s: %w (workers.%s.order_by): RabbitMQ can only show a message by delivering it", args[0], broker.ErrOrdered, name)
			}
			options := broker.BrowseOptions{Limit: int(limit), Owned: conf.HoldsDeadLetters(args[0])}
			return c.printMessages(ctx, b, args[0], options, func(d *broker.Delivery) (shownMessage, bool) { return showMessage(d), true })
		}),
	}
	cmd.Flags().UintVar(&limit, "limit", 10, "show at most `N` messages")
	return cmd
}

func queueCreate(c *cli) *cobra.Command {
	var wanted broker.Queue
	cmd := &cobra.Command{
		Use:   "create QUEUE",
		Short: "Make a durable queue, unless it exists",
		Args:  takes(1, 1),
		RunE: c.onBroker(func(ctx context.Context, conf *config.Config, b broker.Broker, args []string) error {
			q := conf.Queue(args[0])
			q.Type, q.MaxPriority = strings.ToLower(wanted.Type), wanted.MaxPriority
			_, missing := b.Queue(ctx, q.Name)
			if err := b.CreateQueue(ctx, q); err != nil {
				return err
			}
			if missing == nil {
				c.out.done(map[string]any{"queue": q.Name, "created": false}, "the queue %s exists, and is left as it is", q.Name)
			} else {
				c.out.done(map[string]any{"queue": q.Name, "created": true}, "made the queue %s", q.Name)
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&wanted.Type, "type", "", "on RabbitMQ, the `TYPE`: quorum (default) or classic")
	cmd.Flags().Uint8Var(&wanted.MaxPriority, "max-priority", 0, "for a classic queue, the highest priority, `N`")
	return cmd
}

func queueBind(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:     "bind QUEUE EXCHANGE [KEY]",
		Short:   "Route to a queue what an exchange gets under a key",
		Example: "  wasmworker queue bind invoices billing 'invoice.*'",
		Args:    takes(2, 3),
		RunE: c.onBroker(func(ctx context.Context, _ *config.Config, b broker.Broker, args []string) error {
			queue, exchange, key := args[0], args[1], strings.Join(args[2:], "")
			if err := b.Bind(ctx, queue, exchange, key); err != nil {
				return err
			}
			c.out.done(map[string]any{"queue": queue, "exchange": exchange, "key": key}, "bound %s to %s under %q", queue, exchange, key)
			return nil
		}),
	}
}

func queuePurge(c *cli) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "purge QUEUE",
		Short: "Remove the ready messages of a queue",
		Args:  takes(1, 1),
		RunE: c.onBroker(func(ctx context.Context, _ *config.Config, b broker.Broker, args []string) error {
			if err := confirmLoss(ctx, b, args[0], yes); err != nil {
				return err
			}
			n, err := b.Purge(ctx, args[0])
			if err == nil {
				c.out.done(map[string]any{"queue": args[0], "purged": n}, "removed %s from %s", plural(int64(n), "message"), args[0])
			}
			return err
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	return cmd
}

func queueDelete(c *cli) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "delete QUEUE",
		Short: "Remove a queue with its messages",
		Args:  takes(1, 1),
		RunE: c.onBroker(func(ctx context.Context, _ *config.Config, b broker.Broker, args []string) error {
			err := confirmLoss(ctx, b, args[0], yes)
			if err == nil {
				err = b.DeleteQueue(ctx, args[0])
			}
			if err == nil {
				c.out.done(map[string]any{"queue": args[0], "deleted": true}, "deleted the queue %s", args[0])
			}
			return err
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	return cmd
}

// confirmLoss asks a person at a terminal before a queue's messages go. A script has said what it means.
func confirmLoss(ctx context.Context, b broker.Inspector, queue string, yes bool) error {
	q, err := b.Queue(ctx, queue)
	if err != nil || yes || q.Ready == 0 || !atTerminal() {
		return err
	}
	return ask(ctx, fmt.Sprintf("%s holds %s, which will be lost.", queue, plural(int64(q.Ready), "message")))
}
