package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wasmworker/wasmworker/internal/admin"
	"github.com/wasmworker/wasmworker/internal/service"
)

func usageCommand(c *cli) *cobra.Command {
	var in admin.UsageQuery
	cmd := &cobra.Command{
		Use:   "usage [TENANT]",
		Short: "Report a month's CPU time and messages for each worker, over all hosts",
		Args:  takes(0, 1),
		RunE: c.onHost(func(ctx context.Context, api *admin.Client, args []string) error {
			in.Tenant = strings.Join(args, "")
			return table(ctx, c, api, admin.GetUsage, in, "MONTH TENANT WORKER CPU-SECONDS MESSAGES RUNS DEAD-LETTERED", func(u service.Usage) []any {
				return []any{u.Month, cmp.Or(u.Tenant, "-"), u.Worker, fmt.Sprintf("%.3f", u.CPUSeconds), u.Messages, u.Runs, u.DeadLettered}
			})
		}),
	}
	cmd.Flags().StringVar(&in.Month, "month", "", "the `MONTH`, such as 2027-01, in UTC (default: this one)")
	return cmd
}
