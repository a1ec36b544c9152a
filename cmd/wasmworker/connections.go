package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/wasmworker/wasmworker/internal/admin"
)

func connectionsCommand(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:   "connections",
		Short: "List the broker's clients",
		Long:  "List the broker's clients. On RabbitMQ, those of other programs need broker.management_url.",
		Args:  takes(0, 0),
		RunE: c.onBroker(func(ctx context.Context, api *admin.Client, _ []string) error {
			return table(ctx, c, api, admin.ListConnections, admin.None{}, "NAME USER ADDRESS STATE SINCE", func(one admin.Connection) []any {
				return []any{one.Name, one.User, one.Address, one.State, when(one.Since)}
			})
		}),
	}
}
