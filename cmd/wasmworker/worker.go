package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/wasmworker/wasmworker/internal/admin"
)

func workerCommand(c *cli) *cobra.Command {
	var in admin.Submission
	apply := &cobra.Command{
		Use:   "apply [FILE]",
		Short: "Add or replace a tenant's workers",
		Long: "Add or replace the workers of FILE, or stdin, which is written like the workers: and defaults: of a config.\n" +
			"A module is managed unless it is an oci:// address. Workers that the file does not name stay as they are.",
		Example: "  echo 'workers: {invoices: {concurrency: 8}}' | wasmworker worker apply --token \"$token\"",
		Args:    takes(0, 1),
		RunE: c.onHost(func(ctx context.Context, api *admin.Client, args []string) error {
			text, err := openInput(ctx, args)
			if err != nil {
				return err
			}
			defer text.Close()
			in.Content = text
			return statusTable(ctx, c, api, admin.Apply, in)
		}),
	}
	apply.Flags().StringVar(&in.Tenant, "tenant", "", "for the operator: the `TENANT` whose workers they are")
	return group("worker", "Add, change and remove a tenant's workers", apply, &cobra.Command{
		Use:   "delete WORKER",
		Short: "Drain and remove a tenant's worker, with its modules and secrets; its queues stay",
		Args:  takes(1, 1),
		RunE: c.onHost(func(ctx context.Context, api *admin.Client, args []string) error {
			return tell(ctx, c, api, admin.DeleteWorker, admin.WorkerRef{Worker: args[0]}, says[admin.Done]("deleted the worker "+args[0]))
		}),
	})
}
