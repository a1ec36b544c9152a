package main

import (
	"errors"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/wasmworker/wasmworker/internal/scaffold"
)

func newCommand(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:   "new LANGUAGE DIR",
		Short: "Write a handler project",
		Long: "Write a handler project that stands alone: the SDK, a handler, its test, a config, a sample message and\n" +
			"a Makefile. It replaces no file.\n\nLANGUAGE is one of " + scaffold.Names() + ".",
		Example: "  wasmworker new go greeter\n  make -C greeter",
		Args:    takes(2, 2),
		RunE: func(_ *cobra.Command, args []string) error {
			language, err := scaffold.Find(args[0])
			if err != nil {
				return badInput("%w", err)
			}
			dir := filepath.Clean(args[1])
			if err := language.Write(dir); errors.Is(err, scaffold.ErrExists) || errors.Is(err, syscall.ENOTDIR) {
				return badInput("%w", err)
			} else if err != nil {
				return err
			}
			handler := filepath.Join(dir, language.Source)
			c.out.result(struct {
				Language string `json:"language"`
				Dir      string `json:"dir"`
				Handler  string `json:"handler"`
			}{language.Name, dir, handler}, func() {
				c.out.line("The handler is %s. In its project's folder, try:", handler)
				c.out.line("  make")
				c.out.line("  wasmworker invoke handler.wasm sample.json")
			})
			if missing := language.Missing(); missing != "" {
				notice("%s", missing)
			}
			return nil
		},
	}
}
