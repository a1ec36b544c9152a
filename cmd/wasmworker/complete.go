package main

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/scaffold"
)

// completeNames lets a shell complete the first argument of each command from the config, by what the
// command's usage line calls that argument.
func (c *cli) completeNames(cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		c.completeNames(child)
	}
	kind := strings.Trim(append(strings.Fields(cmd.Use), "")[1], "[.]")
	cmd.ValidArgsFunction = func(_ *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		if len(args) > 0 || kind != "" && kind != "WORKER" && kind != "QUEUE" && kind != "LANGUAGE" {
			return nil, cobra.ShellCompDirectiveDefault
		}
		switch conf, err := config.Load(config.Sources{File: c.file, Environ: os.Environ(), For: config.Queues}); {
		case kind == "LANGUAGE":
			names = strings.Split(scaffold.Names(), ", ")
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
