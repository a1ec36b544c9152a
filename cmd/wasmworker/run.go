package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/wasmworker/wasmworker/internal/admin"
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
			"back to their queues. A second signal stops the running ones too, and gives them back.\n" +
			"SIGHUP reloads the config.",
		Args: takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if (len(args) == 1) != (queue != "") {
				return badInput("a MODULE and --queue go together: wasmworker run handler.wasm --queue NAME; a config is named with -c FILE")
			}
			var chosen choice
			if queue != "" {
				chosen = choice{name: strings.ReplaceAll(queue, "/", "-"), queue: queue, module: args[0]}
			}
			conf, err := c.load(cmd, chosen)
			if err != nil {
				return err
			}
			if len(conf.Workers) == 0 && conf.File == "" { // a file with none is of a host for tenants
				return badInput("%w, or run one module: wasmworker run MODULE --queue NAME", noWorkers(conf))
			}
			return c.run(cmd.Context(), conf, untilEmpty, func() (*config.Config, error) { return c.load(cmd, chosen) })
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&queue, "queue", "", "the `QUEUE` that MODULE serves")
	flags.BoolVar(&untilEmpty, "until-empty", false, "stop once the queues and their pending retries are empty")
	setting(flags, "listen", "http.listen", "the `ADDRESS` of the probes, the metrics, the API and the console (default 127.0.0.1:9470)")
	handlerFlags(flags)
	setting(flags, "payload", "worker.payload", "the `KIND` of payload: json (default) or bytes")
	setting(flags, "concurrency", "worker.concurrency", "run `N` messages at once (default 4)")
	setting(flags, "output", "worker.output", "the `QUEUE` that receives the handler's output")
	return cmd
}

func (c *cli) run(ctx context.Context, conf *config.Config, untilEmpty bool, reload func() (*config.Config, error)) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	s, err := c.openService(ctx, conf)
	if err != nil {
		return err
	}
	defer s.Close()
	server, err := admin.Listen(ctx, s)
	if err != nil {
		return err
	}
	defer server.Close()
	defer s.Stop() // or else the server would wait for a request that waits for a slow registry

	if err = s.Start(ctx); err == nil {
		reloading, stop := context.WithCancel(ctx)
		var reloader sync.WaitGroup
		reloader.Go(func() { c.reloadAt(reloading, hangups, s, reload) })
		if untilEmpty {
			err = s.RunUntilEmpty(ctx)
		} else {
			<-ctx.Done()
		}
		stop()
		reloader.Wait()
	}
	if ctx.Err() != nil {
		c.log.Info("draining", "timeout", s.Config().DrainTimeout)
		err = nil
	}
	if s.Drain(); err != nil {
		return err
	}
	for _, u := range s.Units() {
		c.out.done(struct {
			Worker string `json:"worker"`
			worker.Counts
		}{u.Key, u.Counts()}, "%s: %s", u.Key, totals(u.Counts()))
	}
	return nil
}

func (c *cli) reloadAt(ctx context.Context, signals <-chan os.Signal, s *service.Service, load func() (*config.Config, error)) {
	for {
		select {
		case <-signals:
		case <-ctx.Done():
			return
		}
		conf, err := load()
		if err == nil {
			err = s.Reload(ctx, conf)
		}
		if c.level.Set(s.Config().LogLevel); err != nil {
			c.log.Error("the config was not reloaded, and nothing has changed", "error", err)
		} else {
			c.log.Info("config reloaded")
		}
	}
}

func totals(n worker.Counts) string {
	return fmt.Sprintf("%d acknowledged, %d dead-lettered, %d dropped, %s, %s",
		n.Acknowledged, n.DeadLettered, n.Dropped, plural(n.Duplicates, "duplicate"), plural(n.Requeued, "requeue"))
}

func (c *cli) openService(ctx context.Context, conf *config.Config) (*service.Service, error) {
	s, err := service.New(ctx, c.force, conf, c.log)
	// Handlers can fill every slot. Two more threads keep the broker's client and the probes prompt.
	if err == nil && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(s.Runtime.Slots() + 2)
	}
	if err == nil && os.Getenv("GOGC") == "" {
		spaceCollections()
	}
	return s, err
}
