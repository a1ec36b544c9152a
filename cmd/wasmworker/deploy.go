package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/wasmworker/wasmworker/internal/admin"
	"github.com/wasmworker/wasmworker/internal/catalog"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/service"
)

func deployCommand(c *cli) *cobra.Command {
	var in admin.Deployment
	cmd := &cobra.Command{
		Use:   "deploy WORKER MODULE",
		Short: "Swap a new module into a managed worker, on every host",
		Long: "Check a module and swap it into a worker whose module is `managed`. Running messages finish on the old one.\n\n" +
			"A canary gets a share of the messages. Any that it does not acknowledge runs again on the stable module, at no\n" +
			"cost in attempts. It is promoted when it has done as well, and rolled back when it does worse.",
		Example: "  wasmworker deploy invoices invoice.wasm --canary 10%",
		Args:    takes(2, 2),
		RunE: c.onHost(func(ctx context.Context, api *admin.Client, args []string) error {
			module, err := openInput(ctx, args[1:])
			if err != nil {
				return err
			}
			defer module.Close()
			in.Worker, in.Content = args[0], module
			return tell(ctx, c, api, admin.Deploy, in, func(s service.Status) string {
				if in.Canary != "" && s.Canary == nil && s.ModuleError == "" {
					return runs(s) + ", on all of its messages" + whyNoCanary(ctx, api, in.WorkerRef)
				}
				return runs(s)
			})
		}),
	}
	cmd.Flags().StringVar(&in.Canary, "canary", "", "try it on this `SHARE` of the messages first, such as 10%")
	cmd.Flags().Uint16Var(&in.CanaryRuns, "canary-runs", admin.CanaryRuns, "promote a canary after `N` messages at the earliest")
	return cmd
}

// whyNoCanary tells a first module from a canary that has been judged already.
func whyNoCanary(ctx context.Context, api *admin.Client, worker admin.WorkerRef) (why string) {
	_ = admin.History.Each(ctx, api, worker, func(e admin.HistoryEntry) error { // the deploy itself has succeeded
		switch {
		case why != "":
		case e.Event.Event == catalog.EventDeployed:
			why = ": a canary needs a stable module beside it"
		default:
			why = fmt.Sprintf(" (%s: %s)", e.Event.Event, e.Why)
		}
		return nil
	})
	return why
}

func runs(s service.Status) string {
	text := fmt.Sprintf("%s runs %s", s.Worker, s.Module)
	if s.Canary != nil {
		text += fmt.Sprintf(", and tries %s on %s of its messages; `wasmworker status` shows how it does", s.Canary.Module, config.Share(s.Canary.Share))
	}
	if s.ModuleError != "" {
		text += "; a module was refused: " + s.ModuleError
	}
	return text
}

func rollbackCommand(c *cli) *cobra.Command {
	var in admin.Return
	cmd := &cobra.Command{
		Use:   "rollback WORKER",
		Short: "End a canary, or return a managed worker to an earlier module",
		Args:  takes(1, 1),
		RunE: c.onHost(func(ctx context.Context, api *admin.Client, args []string) error {
			in.Worker = args[0]
			return tell(ctx, c, api, admin.RollBack, in, runs)
		}),
	}
	cmd.Flags().StringVar(&in.To, "to", "", "the `DIGEST`, or its start, from history (default: the version before)")
	return cmd
}

func historyCommand(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:   "history WORKER",
		Short: "List the versions of a managed worker, newest first",
		Args:  takes(1, 1),
		RunE: c.onHost(func(ctx context.Context, api *admin.Client, args []string) error {
			return table(ctx, c, api, admin.History, admin.WorkerRef{Worker: args[0]}, "TIME EVENT MODULE NOW BY WHY", func(e admin.HistoryEntry) []any {
				now := "-"
				if e.Current {
					now = "running"
				} else if e.Kept {
					now = "kept"
				}
				return []any{when(e.Time), e.Event.Event, shortDigest(e.Digest), now, e.By, e.Why}
			})
		}),
	}
}
