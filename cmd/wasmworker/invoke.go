package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/admin"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/deadletter"
	"github.com/wasmworker/wasmworker/internal/service"
	"github.com/wasmworker/wasmworker/internal/state"
	"github.com/wasmworker/wasmworker/worker"
)

type invokeOptions struct {
	worker          string
	message         broker.Message
	properties      admin.Properties
	attempt, repeat int
}

func invokeCommand(c *cli) *cobra.Command {
	var o invokeOptions
	cmd := &cobra.Command{
		Use:   "invoke {MODULE | --worker WORKER} [FILE]",
		Short: "Run one message through a handler, with no broker",
		Long: "Run one message, from FILE or stdin, decoded as a worker would. It may be what `dlq show` prints.\n\n" +
			"With --worker, the handler has that worker's settings and capabilities. Its HTTP calls are real, its\n" +
			"key-value data lasts for this command, and what it publishes is printed and not sent.",
		Example: `  echo '{"InvoiceId":7}' | wasmworker invoke invoice.wasm`,
		Args:    takes(0, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			chosen := choice{name: o.worker}
			switch {
			case o.worker == "" && len(args) > 0:
				chosen, args = moduleChoice(args[0]), args[1:]
			case o.worker == "" || len(args) > 1:
				return badInput("usage: %s", cmd.UseLine())
			}
			if o.repeat < 1 || cmd.Flags().Changed("attempt") && o.attempt < 1 {
				return badInput("--repeat and --attempt count from 1")
			}
			conf, err := c.load(cmd, chosen)
			if err != nil {
				return err
			}
			if _, ok := conf.Workers[chosen.name]; !ok {
				return admin.NoSuchWorker(chosen.name, conf.WorkerNames())
			}
			if o.message.Body, err = readBody(cmd.Context(), args); err != nil {
				return err
			}
			if letter, shown := deadletter.ParseShown(o.message.Body); shown {
				if o.message, err = letter.Original(); err != nil {
					return badInput("the dead letter: %w", err)
				}
			} else if first, _, _ := bytes.Cut(o.message.Body, []byte("\n")); isShown(first) {
				return badInput("these are several dead letters, and invoke runs one; select it with --id, or --limit 1")
			}
			if err := o.properties.ApplyTo(&o.message); err != nil {
				return err
			}
			return c.invoke(cmd.Context(), conf, chosen.name, &o)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.worker, "worker", "", "take the module and its settings from this `WORKER` of the config")
	handlerFlags(flags)
	setting(flags, "payload", "worker.payload", "the `KIND` of payload: json (default) or bytes")
	messageFlags(flags, &o.properties)
	flags.IntVar(&o.attempt, "attempt", 0, "run it as attempt `N` (default: 1, or what its envelope says)")
	flags.IntVar(&o.repeat, "repeat", 1, "run it `N` times")
	return cmd
}

func isShown(line []byte) bool {
	_, shown := deadletter.ParseShown(line)
	return shown
}

func (c *cli) invoke(ctx context.Context, conf *config.Config, name string, o *invokeOptions) error {
	if os.Getenv("GOGC") == "" {
		defer debug.SetGCPercent(debug.SetGCPercent(800)) // loading a module makes little but what it keeps
	}
	settings := conf.Workers[name]
	runtime, closeRuntime, err := service.NewRuntime(conf)
	if err != nil {
		return err
	}
	defer closeRuntime()
	c.level.Set(slog.LevelDebug)
	store := state.Memory()
	defer store.Close()
	module, err := service.LoadModule(ctx, runtime, conf, name, store, c.log)
	if err != nil {
		return err
	}
	defer module.Close()

	o.message.Timestamp, o.message.RoutingKey = cmp.Or(o.message.Timestamp, time.Now()), cmp.Or(o.message.RoutingKey, settings.Queue)
	message, invalid := worker.Decode(o.message, settings.Queue, settings.Payload == "bytes")
	message.Attempt = cmp.Or(o.attempt, message.Attempt)
	var times []time.Duration
	var shown string
	var failed error
	for range o.repeat {
		result, began := worker.Invalid(invalid), time.Now()
		if invalid == nil {
			if result, err = module.Handle(ctx, &message); err != nil {
				return err
			}
		}
		times = append(times, time.Since(began))
		report := newReport(&result, times[len(times)-1])
		c.out.result(report, func() {
			if outcome := report.Verdict + " " + report.Reason; outcome != shown { // people need not read it N times
				report.print(c.out)
				shown = outcome
			}
		})
		if result.Verdict != abi.Ack {
			failed = errReported
		}
	}
	if slices.Sort(times); o.repeat > 1 && !c.json {
		c.out.field("runs", fmt.Sprintf("%d: fastest %s, median %s, slowest %s", len(times), brief(times[0]), brief(times[len(times)/2]), brief(times[len(times)-1])))
	}
	return failed
}
