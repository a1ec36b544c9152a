package main

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/scaffold"
)

// completeNames lets a shell complete the first argument of each command, and the values of its flags, by
// what their usage lines call them.
func (c *cli) completeNames(cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		c.completeNames(child)
	}
	first := strings.Trim(append(strings.Fields(cmd.Use), "")[1], "[.]")
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 || first != "" && first != "WORKER" && first != "QUEUE" && first != "LANGUAGE" {
			return nil, cobra.ShellCompDirectiveDefault
		}
		return c.complete(first)(cmd, args, typed)
	}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if kind, _ := pflag.UnquoteUsage(f); kind != "FILE" && kind != "DIR" && kind != "" {
			_ = cmd.RegisterFlagCompletionFunc(f.Name, c.complete(kind)) // it fails only for a flag that has one
		}
	})
}

// complete offers the values of a kind, and never the names of files.
func (c *cli) complete(kind string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		switch conf, err := config.Load(config.Sources{File: c.file, Environ: os.Environ(), For: config.Queues}); {
		case kind == "LANGUAGE":
			names = strings.Split(scaffold.Names(), ", ")
		case kind == "LEVEL":
			names = []string{"debug", "info", "warn", "error"}
		case kind == "WORKER" && err == nil:
			names = conf.WorkerNames()
		case kind == "QUEUE" && err == nil:
			for _, queue := range conf.Queues() {
				names = append(names, queue.Name)
			}
		}
		return slices.DeleteFunc(names, func(name string) bool {
			return !strings.HasPrefix(name, typed) || strings.HasPrefix(name, broker.InternalPrefix)
		}), cobra.ShellCompDirectiveNoFileComp
	}
}
