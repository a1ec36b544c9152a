package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/wasmworker/wasmworker/internal/admin"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/service"
)

func statusCommand(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:   "status [WORKER]",
		Short: "Show the workers of a running host, or one with its settings",
		Args:  takes(0, 1),
		RunE: c.onHost(func(ctx context.Context, api *admin.Client, args []string) error {
			if len(args) == 0 {
				return statusTable(ctx, c, api, admin.ListWorkers, admin.None{})
			}
			detail, err := admin.GetWorker.Call(ctx, api, admin.WorkerRef{Worker: args[0]})
			if err == nil {
				c.out.result(detail, func() { printDetail(c.out, &detail) })
			}
			return err
		}),
	}
}

// statusTable prints workers, and under them whatever needs words.
func statusTable[In any](ctx context.Context, c *cli, api *admin.Client, op *admin.Operation[In, service.Status], in In) error {
	var remarks []string
	err := table(ctx, c, api, op, in, "WORKER STATE MODULE BACKLOG RUNNING ACKNOWLEDGED REQUEUED DEAD-LETTERS", func(s service.Status) []any {
		for _, remark := range remarksOn(&s) {
			remarks = append(remarks, s.Worker+": "+remark)
		}
		return []any{s.Worker, s.State, shortDigest(s.Module), s.Backlog, s.InFlight, s.Acknowledged, s.Requeued, s.DeadLetters}
	})
	for _, remark := range remarks {
		c.out.line("%s", remark)
	}
	return err
}

func remarksOn(s *service.Status) (remarks []string) {
	if s.Problem != "" {
		remarks = append(remarks, s.Problem)
	}
	if s.ModuleError != "" {
		remarks = append(remarks, "a module was refused: "+s.ModuleError)
	} else if s.State == service.StateNoModule && s.Source == "managed" {
		remarks = append(remarks, "it waits for `wasmworker deploy "+s.Worker+" MODULE`")
	}
	if t := s.Canary; t != nil {
		remarks = append(remarks, fmt.Sprintf("canary %s on %s, to be judged after %d: %s", shortDigest(t.Module), config.Share(t.Share), t.Needed, t.Tally))
	}
	if s.RolledBack != "" {
		remarks = append(remarks, "the last canary was rolled back: "+s.RolledBack)
	}
	return remarks
}

func printDetail(out *printer, d *admin.Detail) {
	out.field("worker", d.Worker)
	out.field("state", d.State)
	out.field("", strings.Join(remarksOn(&d.Status), "\n"))
	out.field("module", d.Module)
	out.field("queue", fmt.Sprintf("%s: backlog %d, dead letters %d", d.Queue, d.Backlog, d.DeadLetters))
	out.field("this host", fmt.Sprintf("%d running; %s; %s of CPU", d.InFlight, totals(d.Counts), seconds(d.CPUSeconds)))
	out.field("secrets", strings.Join(d.Secrets, ", "))
	settings, _ := yaml.Marshal(plainNumbers(d.Settings)) // it came as JSON
	out.field("settings", string(settings))
}

// plainNumbers returns settings whose numbers YAML does not put in quotes.
func plainNumbers(settings map[string]any) (plain any) {
	text, _ := json.Marshal(settings)
	_ = yaml.Unmarshal(text, &plain)
	return plain
}
