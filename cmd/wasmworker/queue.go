package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wasmworker/wasmworker/internal/admin"
	"github.com/wasmworker/wasmworker/internal/deadletter"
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
		RunE: c.onBroker(func(ctx context.Context, api *admin.Client, names []string) error {
			return table(ctx, c, api, admin.ListQueues, admin.QueueNames{Names: names}, "NAME TYPE STATE MESSAGES READY UNACKNOWLEDGED CONSUMERS", func(q admin.Queue) []any {
				var unacknowledged any = "?"
				if q.Unacknowledged != nil {
					unacknowledged = *q.Unacknowledged
				}
				return []any{q.Name, cmp.Or(q.Type, "?"), q.State, q.Messages, q.Ready, unacknowledged, q.Consumers}
			})
		}),
	}
}

func queuePeek(c *cli) *cobra.Command {
	var in admin.Look
	cmd := &cobra.Command{
		Use:   "peek QUEUE",
		Short: "Show the first messages of a queue, and leave them in it",
		Args:  takes(1, 1),
		RunE: c.onBroker(func(ctx context.Context, api *admin.Client, args []string) error {
			if in.Queue = args[0]; in.Limit == 0 {
				return badInput("--limit counts from 1")
			}
			cards := cards{out: c.out}
			return cards.end(admin.Peek.Each(ctx, api, in, func(m deadletter.Message) error {
				c.out.result(m, func() { cards.print(&deadletter.Letter{Message: m}) })
				return nil
			}))
		}),
	}
	cmd.Flags().Uint32Var(&in.Limit, "limit", 10, "show at most `N` messages")
	return cmd
}

func queueCreate(c *cli) *cobra.Command {
	var in admin.NewQueue
	cmd := &cobra.Command{
		Use:   "create QUEUE",
		Short: "Make a durable queue, unless it exists",
		Args:  takes(1, 1),
		RunE: c.onBroker(func(ctx context.Context, api *admin.Client, args []string) error {
			in.Queue = args[0]
			return tell(ctx, c, api, admin.CreateQueue, in, func(result admin.Created) string {
				if result.Created {
					return "made the queue " + in.Queue
				}
				return "the queue " + in.Queue + " exists, and is left as it is"
			})
		}),
	}
	cmd.Flags().StringVar(&in.Type, "type", "", "on RabbitMQ, the `TYPE`: quorum (default) or classic")
	cmd.Flags().Uint8Var(&in.MaxPriority, "max-priority", 0, "for a classic queue, the highest priority, `N`")
	return cmd
}

func queueBind(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:     "bind QUEUE EXCHANGE [KEY]",
		Short:   "Route to a queue what an exchange gets under a key",
		Example: "  wasmworker queue bind invoices billing 'invoice.*'",
		Args:    takes(2, 3),
		RunE: c.onBroker(func(ctx context.Context, api *admin.Client, args []string) error {
			in := admin.Binding{QueueRef: admin.QueueRef{Queue: args[0]}, Exchange: args[1], Key: strings.Join(args[2:], "")}
			return tell(ctx, c, api, admin.Bind, in, says[admin.Binding](fmt.Sprintf("bound %s to %s under %q", in.Queue, in.Exchange, in.Key)))
		}),
	}
}

func queuePurge(c *cli) *cobra.Command {
	return losing(c, "purge QUEUE", "Remove the ready messages of a queue", func(ctx context.Context, api *admin.Client, q admin.QueueRef) error {
		return tell(ctx, c, api, admin.Purge, q, func(result admin.Purged) string {
			return "removed " + plural(int64(result.Purged), "message") + " from " + q.Queue
		})
	})
}

func queueDelete(c *cli) *cobra.Command {
	return losing(c, "delete QUEUE", "Remove a queue with its messages", func(ctx context.Context, api *admin.Client, q admin.QueueRef) error {
		return tell(ctx, c, api, admin.DeleteQueue, q, says[admin.Done]("deleted the queue "+q.Queue))
	})
}

// losing returns a command that asks a person at a terminal before a queue's messages go. A script
// has said what it means.
func losing(c *cli, use, short string, do func(context.Context, *admin.Client, admin.QueueRef) error) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{Use: use, Short: short, Args: takes(1, 1), RunE: c.onBroker(func(ctx context.Context, api *admin.Client, args []string) error {
		q, err := admin.ListQueues.Call(ctx, api, admin.QueueNames{Names: args})
		if err == nil && !yes && q.Messages > 0 && atTerminal() {
			err = ask(ctx, fmt.Sprintf("%s holds %s, which will be lost.", q.Name, plural(int64(q.Messages), "message")))
		}
		if err != nil {
			return err
		}
		return do(ctx, api, admin.QueueRef{Queue: args[0]})
	})}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	return cmd
}
