package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/wasmworker/wasmworker/internal/admin"
)

func exchangeCommand(c *cli) *cobra.Command {
	var in admin.NewExchange
	create := &cobra.Command{
		Use:   "create EXCHANGE",
		Short: "Make a durable exchange, unless it exists",
		Args:  takes(1, 1),
		RunE: c.onBroker(func(ctx context.Context, api *admin.Client, args []string) error {
			in.Exchange = args[0]
			return tell(ctx, c, api, admin.CreateExchange, in, says[admin.Done]("the exchange "+in.Exchange+" is there"))
		}),
	}
	create.Flags().StringVar(&in.Type, "type", "topic", "the `TYPE`: direct, fanout or topic")
	return group("exchange", "Make exchanges", create)
}
