package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/service"
	"github.com/wasmworker/wasmworker/internal/state"
	"github.com/wasmworker/wasmworker/worker"
)

type invokeOptions struct {
	worker          string
	message         broker.Message
	headers         []string
	attempt, repeat int
}

func invokeCommand(c *cli) *cobra.Command {
	var o invokeOptions
	cmd := &cobra.Command{
		Use:   "invoke {MODULE | --worker WORKER} [FILE]",
		Short: "Run one message through a handler, with no broker",
		Long: "Run one message, from FILE or stdin, decoded as a worker would.\n\n" +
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
				return noSuchWorker(conf, chosen.name)
			}
			if o.message.Headers, err = parseHeaders(o.headers); err != nil {
				return err
			}
			if o.message.Body, err = readBody(cmd.Context(), args); err != nil {
				return err
			}
			return c.invoke(cmd.Context(), conf, chosen.name, &o)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.worker, "worker", "", "take the module and its settings from this `WORKER` of the config")
	handlerFlags(flags)
	setting(flags, "payload", "worker.payload", "the `KIND` of payload: json (default) or bytes")
	messageFlags(flags, &o.message, &o.headers)
	flags.IntVar(&o.attempt, "attempt", 0, "run it as attempt `N` (default: 1, or what its envelope says)")
	flags.IntVar(&o.repeat, "repeat", 1, "run it `N` times")
	return cmd
}

func (c *cli) invoke(ctx context.Context, conf *config.Config, name string, o *invokeOptions) error {
	settings := conf.Workers[name]
	runtime, closeRuntime, err := service.NewRuntime(conf)
	if err != nil {
		return err
	}
	defer closeRuntime()
	c.setLog(min(conf.LogLevel, slog.LevelDebug))
	store := state.Memory()
	defer store.Close()
	module, err := service.LoadModule(ctx, runtime, name, &settings, store, c.log)
	if err != nil {
		return err
	}
	defer module.Close()

	o.message.Timestamp, o.message.RoutingKey = time.Now(), settings.Queue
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

// A report is the result of one run.
type report struct {
	Verdict        string      `json:"verdict"`
	Reason         string      `json:"reason"`
	Description    string      `json:"description"`
	Output         string      `json:"output"`
	OutputEncoding string      `json:"output_encoding"`
	Stack          string      `json:"stack,omitempty"`
	RetryAfter     float64     `json:"retry_after_seconds,omitempty"`
	Published      []published `json:"published,omitempty"`
	Seconds        float64     `json:"seconds"`
	CPUSeconds     float64     `json:"cpu_seconds"`
	Memory         int64       `json:"memory_bytes"`
}

type published struct {
	Queue           string            `json:"queue,omitempty"`
	Exchange        string            `json:"exchange,omitempty"`
	RoutingKey      string            `json:"routing_key,omitempty"`
	Delay           float64           `json:"delay_seconds,omitempty"`
	Headers         map[string]string `json:"headers,omitempty"`
	Payload         string            `json:"payload"`
	PayloadEncoding string            `json:"payload_encoding"`
}

func newReport(result *abi.Result, took time.Duration) *report {
	r := &report{
		Verdict: result.Verdict.String(), Reason: result.Reason, Description: result.Description, Stack: result.Stack,
		RetryAfter: result.RetryAfter.Seconds(), Seconds: took.Seconds(), CPUSeconds: result.CPU.Seconds(), Memory: result.Memory,
	}
	if result.Verdict == abi.DeadLetter {
		r.Reason = cmp.Or(r.Reason, abi.ReasonRejected)
	}
	r.Output, r.OutputEncoding = encodeBytes(result.Output)
	if result.Verdict != abi.Ack {
		return r
	}
	for _, p := range result.Published {
		shown := published{Queue: p.Queue, Exchange: p.Exchange, RoutingKey: p.RoutingKey, Delay: p.Delay.Seconds(), Headers: map[string]string{}}
		for _, f := range p.Headers {
			shown.Headers[f.Name] = f.Value
		}
		shown.Payload, shown.PayloadEncoding = encodeBytes(p.Body)
		r.Published = append(r.Published, shown)
	}
	return r
}

func (r *report) print(out *printer) {
	out.field("verdict", r.Verdict)
	out.field("reason", r.Reason)
	out.field("description", r.Description)
	if r.RetryAfter > 0 {
		out.field("retry after", seconds(r.RetryAfter))
	}
	out.field("stack", r.Stack)
	out.field(strings.TrimSuffix("output "+r.OutputEncoding, " string"), r.Output)
	for _, p := range r.Published {
		to := "to queue " + p.Queue
		if p.Queue == "" {
			to = fmt.Sprintf("to exchange %s under %q", p.Exchange, p.RoutingKey)
		}
		if p.Delay > 0 {
			to += " after " + seconds(p.Delay)
		}
		out.field("publishes", to+": "+p.Payload)
	}
	out.field("time", fmt.Sprintf("%s, %s of it on the CPU", seconds(r.Seconds), seconds(r.CPUSeconds)))
	out.field("memory", config.Size(r.Memory).String())
}

func seconds(s float64) string { return brief(time.Duration(s * float64(time.Second))) }

// brief writes a duration with three significant digits.
func brief(d time.Duration) string {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit).String()
}
