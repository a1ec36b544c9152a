package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/wasmworker/wasmworker/internal/admin"
	"github.com/wasmworker/wasmworker/internal/service"
)

func pauseCommand(c *cli) *cobra.Command {
	return switchCommand(c, admin.Pause, "pause WORKER", "Drain a worker on every host, until it is resumed")
}

func resumeCommand(c *cli) *cobra.Command {
	return switchCommand(c, admin.Resume, "resume WORKER", "Let a paused worker run again")
}

func switchCommand(c *cli, op *admin.Operation[admin.WorkerRef, service.Status], use, short string) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: takes(1, 1), RunE: c.onHost(func(ctx context.Context, api *admin.Client, args []string) error {
		return tell(ctx, c, api, op, admin.WorkerRef{Worker: args[0]}, func(s service.Status) string { return s.Worker + ": " + s.State })
	})}
}
