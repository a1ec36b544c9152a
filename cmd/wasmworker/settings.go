package main

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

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
	queue  string
}

func moduleChoice(module string) choice {
	return choice{name: cmp.Or(strings.Trim(strings.TrimSuffix(filepath.Base(module), ".wasm"), "/"), "handler"), module: module}
}

// load reads the config with the command's flags over it.
func (c *cli) load(cmd *cobra.Command, chosen choice) (*config.Config, error) {
	return c.loadFrom(cmd, config.Sources{}, chosen)
}

func (c *cli) loadFrom(cmd *cobra.Command, from config.Sources, chosen choice) (*config.Config, error) {
	from.File, from.Environ = c.file, os.Environ()
	if chosen.module != "" {
		from.Only = chosen.name
		from.Flags = []config.Flag{{Name: "MODULE", Path: []string{"workers", chosen.name, "module"}, Value: chosen.module}, {Name: "--queue", Path: []string{"workers", chosen.name, "queue"}, Value: chosen.queue}}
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
	c.level.Set(loaded.LogLevel)
	return loaded, nil
}

func noWorkers(conf *config.Config) error {
	if conf.File == "" {
		return badInput("this folder has no %s; name a config with -c FILE", config.DefaultFile)
	}
	return badInput("%s has no workers; add one under workers:", conf.File)
}
