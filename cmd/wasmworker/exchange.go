package main

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/config"
)

func exchangeCommand(c *cli) *cobra.Command {
	var written string
	create := &cobra.Command{
		Use:   "create EXCHANGE",
		Short: "Make a durable exchange, unless it exists",
		Args:  takes(1, 1),
		RunE: c.onBroker(func(ctx context.Context, _ *config.Config, b broker.Broker, args []string) error {
			kind := broker.ExchangeKind(strings.ToLower(written))
			if !slices.Contains([]broker.ExchangeKind{broker.Direct, broker.Fanout, broker.Topic}, kind) {
				return badInput("--type: %q is not one of direct, fanout, topic", written)
			}
			if err := b.CreateExchange(ctx, args[0], kind); err != nil {
				return err
			}
			c.out.done(map[string]any{"exchange": args[0]}, "the exchange %s is there", args[0])
			return nil
		}),
	}
	create.Flags().StringVar(&written, "type", string(broker.Topic), "the `TYPE`: direct, fanout or topic")
	return group("exchange", "Make exchanges", create)
}
