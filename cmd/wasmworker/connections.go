package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/config"
)

func connectionsCommand(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:   "connections",
		Short: "List the broker's clients",
		Long:  "List the broker's clients. On RabbitMQ, those of other programs need broker.management_url.",
		Args:  takes(0, 0),
		RunE: c.onBroker(func(ctx context.Context, _ *config.Config, b broker.Broker, _ []string) error {
			connections, err := b.Connections(ctx)
			if err != nil {
				return err
			}
			c.out.row("NAME", "USER", "ADDRESS", "STATE", "SINCE")
			for _, one := range connections {
				c.out.result(struct {
					Name    string    `json:"name"`
					User    string    `json:"user"`
					Address string    `json:"address"`
					State   string    `json:"state"`
					Since   time.Time `json:"since,omitzero"`
				}(one), func() {
					c.out.row(one.Name, one.User, one.Address, one.State, one.Since.Local().Format(time.DateTime))
				})
			}
			return nil
		}),
	}
}
