package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/wasmworker/wasmworker/internal/admin"
	"github.com/wasmworker/wasmworker/internal/deadletter"
)

func dlqCommand(c *cli) *cobra.Command {
	return group("dlq", "Look at dead letters, and replay or discard them",
		dlqSummary(c), dlqList(c), dlqShow(c), dlqReplay(c), dlqDiscard(c))
}

// selecting gives a command the worker and the flags that select dead letters.
func (c *cli) selecting(cmd *cobra.Command, s *admin.Selection, do func(context.Context, *admin.Client) error) *cobra.Command {
	cmd.Args = takes(1, 1)
	cmd.RunE = c.onBroker(func(ctx context.Context, api *admin.Client, args []string) error {
		if s.All && s.Limit > 0 {
			return badInput("give --limit or --all, not both")
		} else if cmd.Flag("limit").Changed && s.Limit == 0 {
			return badInput("--limit counts from 1")
		}
		// A variable that was not set must not widen what is replayed or discarded.
		for _, name := range []string{"id", "reason", "module", "match", "group", "since", "until"} {
			if f := cmd.Flag(name); f.Changed && (f.Value.String() == f.DefValue || slices.Contains(s.IDs, "")) {
				return badInput("--%s is empty", name)
			}
		}
		s.Worker = args[0]
		return do(ctx, api)
	})
	flags := cmd.Flags()
	flags.StringArrayVar(&s.IDs, "id", nil, "the letter with this `ID`; may be repeated")
	flags.StringVar(&s.Reason, "reason", "", "those with this `REASON`")
	flags.StringVar(&s.Module, "module", "", "those of the module whose `DIGEST` starts so")
	flags.StringVar(&s.Match, "match", "", "those that hold this `TEXT`")
	flags.StringVar(&s.Group, "group", "", "those of a `GROUP` of the summary")
	flags.StringVar(&s.Since, "since", "", "those that failed from this `TIME` on: 2h (ago), 2027-01-31, or RFC 3339; UTC without a zone")
	flags.StringVar(&s.Until, "until", "", "those that failed up to this `TIME`")
	flags.Uint32Var(&s.Limit, "limit", 0, "the oldest `N` of them")
	flags.BoolVar(&s.All, "all", false, "all of them")
	return cmd
}

func dlqSummary(c *cli) *cobra.Command {
	var s admin.Selection
	cmd := &cobra.Command{Use: "summary WORKER", Short: "Group dead letters by reason, description and module"}
	return c.selecting(cmd, &s, func(ctx context.Context, api *admin.Client) error {
		return table(ctx, c, api, admin.SummariseLetters, s, "COUNT REASON MODULE FIRST LAST GROUP DESCRIPTION", func(g deadletter.Group) []any {
			return []any{g.Count, g.Reason, shortDigest(g.Module), when(g.First), when(g.Last), g.Key, fmt.Sprintf("%.120s", g.Description)}
		})
	})
}

func dlqList(c *cli) *cobra.Command {
	var s admin.Selection
	cmd := &cobra.Command{Use: "list WORKER", Short: "List dead letters, oldest first, and leave them where they are"}
	return c.selecting(cmd, &s, func(ctx context.Context, api *admin.Client) error {
		_, err := c.printLetters(ctx, api, s, false)
		return err
	})
}

func dlqShow(c *cli) *cobra.Command {
	var s admin.Selection
	cmd := &cobra.Command{
		Use:     "show WORKER",
		Short:   "Show one dead letter in full",
		Long:    "Show the oldest dead letter that is selected, in full. Into a pipe or a file it goes as JSON, which invoke reads.",
		Example: "  wasmworker dlq show invoices --reason Trap | wasmworker invoke invoice.wasm",
	}
	return c.selecting(cmd, &s, func(ctx context.Context, api *admin.Client) error {
		if !s.All && s.Limit == 0 {
			s.Limit = uint32(max(len(s.IDs), 1))
		}
		c.json = c.json || !term.IsTerminal(int(os.Stdout.Fd()))
		found, err := c.printLetters(ctx, api, s, true)
		if err == nil && !found {
			return errors.New("no dead letter is selected")
		}
		return err
	})
}

func (c *cli) printLetters(ctx context.Context, api *admin.Client, s admin.Selection, whole bool) (found bool, err error) {
	cards := cards{out: c.out, whole: whole}
	err = cards.end(admin.ListLetters.Each(ctx, api, s, func(letter *deadletter.Letter) error {
		found = true
		c.out.result(letter, func() { cards.print(letter) })
		return nil
	}))
	return found, err
}

func dlqReplay(c *cli) *cobra.Command {
	var in admin.Replay
	var bodyFile string
	cmd := &cobra.Command{
		Use:   "replay WORKER",
		Short: "Send dead letters back to the worker's queue, with their counts reset",
		Long: "Send dead letters back to the worker's queue, with their counts reset. It ends at the letters that were there\n" +
			"when it began. If it is interrupted nothing is lost, and it can be run again.",
		Example: "  wasmworker dlq replay invoices --reason AttemptLimitReached --rate 50/s\n  wasmworker dlq replay invoices --id ID --body mended.json",
	}
	cmd.Flags().BoolVar(&in.DryRun, "dry-run", false, "only count them")
	cmd.Flags().StringVar(&in.Rate, "rate", "", "send no faster than this `RATE`, such as 20/s")
	cmd.Flags().StringVar(&bodyFile, "body", "", "send this `FILE` in place of the body of one --id")
	return c.selecting(cmd, &in.Selection, func(ctx context.Context, api *admin.Client) error {
		if cmd.Flag("body").Changed {
			body, err := readBody(ctx, []string{bodyFile})
			if err != nil {
				return err
			}
			in.Body = new(string)
			*in.Body, in.BodyEncoding = deadletter.EncodeBytes(body)
		}
		return remove(ctx, c, api, admin.ReplayLetters, in, &in.Removal, "replayed")
	})
}

func dlqDiscard(c *cli) *cobra.Command {
	var in admin.Removal
	var yes bool
	cmd := &cobra.Command{Use: "discard WORKER", Short: "Remove dead letters for good, after asking"}
	cmd.Flags().BoolVar(&in.DryRun, "dry-run", false, "only count them")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	return c.selecting(cmd, &in.Selection, func(ctx context.Context, api *admin.Client) error {
		if !yes && !in.DryRun {
			counted, err := admin.DiscardLetters.Call(ctx, api, admin.Removal{Selection: in.Selection, DryRun: true})
			if err == nil && counted.Done > 0 {
				err = ask(ctx, plural(int64(counted.Done), "dead letter")+" will be lost.")
			}
			if err != nil {
				return err
			}
			// Those that have come since were not agreed to.
			in.Limit, in.DryRun = uint32(counted.Done), counted.Done == 0
		}
		return remove(ctx, c, api, admin.DiscardLetters, in, &in, "discarded")
	})
}

// remove runs a replay or a discard under a progress bar.
func remove[In any](ctx context.Context, c *cli, api *admin.Client, op *admin.Operation[In, admin.Progress], in In, what *admin.Removal, verb string) error {
	var last admin.Progress
	bar := newProgress()
	err := op.Each(ctx, api, in, func(p admin.Progress) error {
		if last = p; !what.DryRun && p.Total > 0 && !c.json {
			bar.show(int64(p.Done), int64(p.Total), verb)
		}
		return nil
	})
	if bar.end(); err != nil {
		return err
	}
	if last.Done == 0 && len(what.IDs) > 0 {
		return errors.New("no dead letter is selected")
	}
	format := "%s %s"
	if what.DryRun {
		format = "%s would be %s"
	}
	c.out.done(map[string]any{verb: last.Done, "dry_run": what.DryRun}, format, plural(int64(last.Done), "dead letter"), verb)
	return nil
}
