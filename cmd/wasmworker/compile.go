package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/wasmworker/wasmworker/host"
	"github.com/wasmworker/wasmworker/internal/service"
)

// compileCommand is how the program runs itself, so that a module that is too much for the compiler
// takes down only a child.
func compileCommand(*cli) *cobra.Command {
	return &cobra.Command{
		Use:    service.CompileCommand,
		Hidden: true,
		RunE:   func(*cobra.Command, []string) error { return host.ServeCompiler(os.Stdin, os.Stdout) },
	}
}
