package main

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/wasmworker/wasmworker/internal/service"
)

func versionCommand(c *cli) *cobra.Command {
	return &cobra.Command{Use: "version", Short: "Print the version", Args: takes(0, 0), Run: func(*cobra.Command, []string) {
		platform := runtime.GOOS + "/" + runtime.GOARCH
		c.out.done(map[string]string{"version": service.Version(), "go": runtime.Version(), "platform": platform},
			"wasmworker %s (%s, %s)", service.Version(), runtime.Version(), platform)
	}}
}
