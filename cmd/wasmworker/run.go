package main

import (
	"context"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/service"
	"github.com/wasmworker/wasmworker/worker"
)

func runCommand(c *cli) *cobra.Command {
	var queue string
	var untilEmpty bool
	cmd := &cobra.Command{
		Use:   "run [MODULE --queue QUEUE]",
		Short: "Serve the workers of the config, or one module, until SIGINT or SIGTERM",
		Long: "Serve the workers of the config, or one module on one queue.\n\n" +
			"SIGINT or SIGTERM starts a drain: running messages get drain_timeout to finish, and the rest go\n" +
			"back to their queues. A second signal stops the running ones too, and gives them back.",
		Args: takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if (len(args) == 1) != (queue != "") {
				return badInput("a MODULE and --queue go together: wasmworker run handler.wasm --queue NAME")
			}
			var chosen choice
			if queue != "" {
				chosen = choice{name: queue, module: args[0]}
			}
			conf, err := c.load(cmd, chosen)
			if err != nil {
				return err
			}
			if len(conf.Workers) == 0 {
				return badInput("%w, or run one module: wasmworker run MODULE --queue NAME", noWorkers(conf))
			}
			return c.run(cmd.Context(), conf, untilEmpty)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&queue, "queue", "", "the `QUEUE` that MODULE serves")
	flags.BoolVar(&untilEmpty, "until-empty", false, "stop once the queues and their pending retries are empty")
	setting(flags, "listen", "http.listen", "the `ADDRESS` of /healthz, /readyz and /metrics (default 127.0.0.1:9470)")
	handlerFlags(flags)
	setting(flags, "payload", "worker.payload", "the `KIND` of payload: json (default) or bytes")
	setting(flags, "concurrency", "worker.concurrency", "run `N` messages at once (default 4)")
	setting(flags, "output", "worker.output", "the `QUEUE` that receives the handler's output")
	return cmd
}

func (c *cli) run(ctx context.Context, conf *config.Config, untilEmpty bool) error {
	s, err := c.openService(ctx, conf)
	if err != nil {
		return err
	}
	defer s.Close()
	if err := s.Listen(ctx); err != nil {
		return err
	}
	switch err = s.Start(ctx); {
	case err == nil && untilEmpty:
		err = s.RunUntilEmpty(ctx, c.force)
	case err == nil:
		<-ctx.Done()
	}
	if ctx.Err() != nil {
		c.log.Info("draining", "timeout", conf.DrainTimeout)
		err = nil
	}
	s.Drain(c.force)
	if err != nil {
		return err
	}
	for _, w := range s.Workers {
		n := w.Counts()
		c.out.done(struct {
			Worker string `json:"worker"`
			worker.Counts
		}{w.Name, n}, "%s: %d acknowledged, %d dead-lettered, %d dropped, %s, %s", w.Name,
			n.Acknowledged, n.DeadLettered, n.Dropped, plural(n.Duplicates, "duplicate"), plural(n.Requeued, "requeue"))
	}
	return nil
}

func (c *cli) openService(ctx context.Context, conf *config.Config) (*service.Service, error) {
	s, err := service.New(ctx, conf, c.log)
	// Handlers can fill every slot. Two more threads keep the broker's client and the probes prompt.
	if err == nil && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(s.Runtime.Slots() + 2)
	}
	return s, err
}
