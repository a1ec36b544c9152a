package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wasmworker/wasmworker/host"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/service"
)

func checkCommand(c *cli) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [MODULE]",
		Short: "Validate a module, or the config and all its modules",
		Long:  "Validate a module, or the config and all its modules. Each is compiled and initialised. No broker is needed.",
		Args:  takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var chosen choice
			if len(args) == 1 {
				chosen = moduleChoice(args[0])
			}
			conf, err := c.load(cmd, chosen)
			if err != nil {
				return err
			}
			if len(conf.Workers)+len(conf.Tenants) == 0 {
				return badInput("%w, or check one module: wasmworker check MODULE", noWorkers(conf))
			}
			for setting, tls := range map[string]config.TLS{"broker": conf.Broker.TLS, "state": conf.State.TLS, "http": conf.HTTP.TLS} {
				if _, err := tls.Load(); err != nil {
					return badInput("%s.tls.%w", setting, err)
				}
			}
			runtime, closeRuntime, err := service.NewRuntime(conf)
			if err != nil {
				return err
			}
			defer closeRuntime()
			if len(conf.Workers) == 0 {
				c.out.done(map[string]string{"config": conf.File}, "%s: ok", conf.File)
			}
			for _, name := range conf.WorkerNames() {
				w := conf.Workers[name]
				module, err := service.LoadModule(cmd.Context(), runtime, conf, name, nil, c.log)
				if errors.Is(err, service.ErrNotDeployed) {
					c.out.done(map[string]string{"worker": name, "module": string(w.Module)}, "%s: %s", name, err)
					continue
				}
				if chosen.module != "" {
					name = ""
				} else if err != nil {
					err = fmt.Errorf("workers.%s: %w", name, err)
				}
				if err != nil {
					return err
				}
				c.printModule(name, string(w.Module), module.Info())
				_ = module.Close()
			}
			return nil
		},
	}
	handlerFlags(cmd.Flags())
	return cmd
}

func (c *cli) printModule(worker, path string, info host.Info) {
	c.out.result(struct {
		Worker   string   `json:"worker,omitempty"`
		Module   string   `json:"module"`
		Digest   string   `json:"digest"`
		Kind     string   `json:"kind"`
		Size     int64    `json:"size_bytes"`
		Memory   int64    `json:"initial_memory_bytes"`
		Reset    string   `json:"reset"`
		ResetWhy string   `json:"reset_why"`
		Imports  []string `json:"imports"`
	}{worker, path, info.Digest, info.Kind, info.Size, info.InitialMemory, info.Reset, info.ResetWhy, append([]string{}, info.Imports...)}, func() {
		c.out.line("%s: ok", path)
		c.out.field("  worker", worker)
		c.out.field("  kind", info.Kind)
		c.out.field("  digest", info.Digest)
		c.out.field("  size", fmt.Sprintf("%s, and %s of memory at the start", config.Size(info.Size), config.Size(info.InitialMemory)))
		c.out.field("  reset", fmt.Sprintf("%s: %s", info.Reset, info.ResetWhy))
		c.out.field("  imports", byModule(info.Imports))
	})
}

// byModule writes imports named MODULE.FUNCTION as one line a module.
func byModule(imports []string) string {
	var order []string
	functions := map[string][]string{}
	for _, name := range imports {
		module, function, _ := strings.Cut(name, ".")
		if functions[module] == nil {
			order = append(order, module)
		}
		functions[module] = append(functions[module], function)
	}
	var lines strings.Builder
	for _, module := range order {
		fmt.Fprintf(&lines, "%s: %s\n", module, strings.Join(functions[module], ", "))
	}
	return lines.String()
}
