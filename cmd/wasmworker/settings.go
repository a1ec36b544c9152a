package main

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/service"
)

// settingNote marks a flag with the path of the setting that it gives.
const settingNote = "setting"

// setting adds a flag that beats a setting of the config. A path under "worker" is of the one worker
// that the command line names.
func setting(flags *pflag.FlagSet, name, path, usage string) {
	flags.String(name, "", usage)
	flags.Lookup(name).Annotations = map[string][]string{settingNote: strings.Split(path, ".")}
}

// handlerFlags adds the settings that invoke, check and run share.
func handlerFlags(flags *pflag.FlagSet) {
	setting(flags, "timeout", "worker.timeout", "the `DURATION` that a message may take (default 30s)")
	setting(flags, "memory", "worker.memory", "the `SIZE` that a handler's memory may reach (default 128MiB)")
}

// A choice is the one worker that a command line names: a module, or a worker of the config.
type choice struct {
	name   string
	module string
}

func moduleChoice(module string) choice {
	return choice{name: strings.TrimSuffix(filepath.Base(module), ".wasm"), module: module}
}

// load reads the config with the command's flags over it, and sets up the log.
func (c *cli) load(cmd *cobra.Command, chosen choice) (*config.Config, error) {
	from := config.Sources{File: c.file, Environ: os.Environ()}
	if chosen.module != "" {
		from.Only = chosen.name
		from.Flags = []config.Flag{{Name: "MODULE", Path: []string{"workers", chosen.name, "module"}, Value: chosen.module}}
	}
	var stray error
	cmd.Flags().Visit(func(f *pflag.Flag) {
		path := f.Annotations[settingNote]
		if len(path) > 0 && path[0] == "worker" {
			if path = append([]string{"workers", chosen.name}, path[1:]...); chosen.name == "" {
				stray = badInput("--%s goes with a MODULE; for the workers of a config, set it there", f.Name)
			}
		}
		if len(path) > 0 {
			from.Flags = append(from.Flags, config.Flag{Name: "--" + f.Name, Path: path, Value: f.Value.String()})
		}
	})
	if stray != nil {
		return nil, stray
	}
	loaded, err := config.Load(from)
	if err != nil {
		return nil, service.InputError{Err: err}
	}
	c.setLog(loaded.LogLevel)
	return loaded, nil
}

func (c *cli) setLog(level slog.Level) {
	options := &slog.HandlerOptions{Level: level}
	if c.log = slog.New(slog.NewTextHandler(os.Stderr, options)); c.json {
		c.log = slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
}

// onBroker makes a command's RunE from work that needs the config and its broker.
func (c *cli) onBroker(work func(ctx context.Context, conf *config.Config, b broker.Broker, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		conf, err := c.load(cmd, choice{})
		if err != nil {
			return err
		}
		b, err := service.OpenBroker(cmd.Context(), conf, c.log)
		if err != nil {
			return err
		}
		defer b.Close()
		return work(cmd.Context(), conf, b, args)
	}
}

// noSuchWorker is the error for a worker that the config lacks.
func noSuchWorker(conf *config.Config, name string) error {
	if len(conf.Workers) == 0 {
		return badInput("there is no worker %q: %w", name, noWorkers(conf))
	}
	return badInput("%s has no worker %q; did you mean %s?", conf.File, name, config.Nearest(name, conf.WorkerNames()))
}

func noWorkers(conf *config.Config) error {
	if conf.File == "" {
		return badInput("this folder has no %s; name a config with -c FILE", config.DefaultFile)
	}
	return badInput("%s has no workers; add one under workers:", conf.File)
}
