package main

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wasmworker/wasmworker/internal/admin"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/service"
)

// work is what a command does with a client.
type work func(ctx context.Context, api *admin.Client, args []string) error

// onHost makes the RunE of a command that needs a running host.
func (c *cli) onHost(do work) func(*cobra.Command, []string) error {
	return c.withClient(do, func(*cobra.Command, []string) bool { return true })
}

// onBroker makes the RunE of a command that needs only the broker. It goes there itself, unless it is
// told of a host, or names a tenant's worker, which only a host knows.
func (c *cli) onBroker(do work) func(*cobra.Command, []string) error {
	return c.withClient(do, func(cmd *cobra.Command, args []string) bool {
		return c.host != "" || c.token != "" || cmd.Parent().Name() == "dlq" && strings.Contains(args[0], "/")
	})
}

func (c *cli) withClient(do work, needsHost func(*cobra.Command, []string) bool) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := cmp.Or(fromFlagOrEnvironment(cmd, "host", &c.host), fromFlagOrEnvironment(cmd, "token", &c.token)); err != nil {
			return err
		}
		from := config.Sources{For: config.Queues}
		if needsHost(cmd, args) {
			from.For = config.FindingHost
		}
		conf, err := c.loadFrom(cmd, from, choice{})
		if err != nil {
			return err
		}
		var api *admin.Client
		if from.For == config.FindingHost {
			api, err = admin.Remote(conf, c.host, c.token)
		} else {
			var local *service.Service
			local, err = service.Connect(cmd.Context(), conf, c.log)
			api = admin.Local(local)
		}
		if err != nil {
			return err
		}
		defer api.Close()
		return do(cmd.Context(), api, args)
	}
}

// fromFlagOrEnvironment refuses a value that is given and empty, as after a command that failed. That must not
// turn a tenant into the operator, or a host elsewhere into this one.
func fromFlagOrEnvironment(cmd *cobra.Command, flag string, value *string) error {
	source, given := "--"+flag, cmd.Flags().Changed(flag)
	if !given {
		source = "WASMWORKER_" + strings.ToUpper(flag)
		*value, given = os.LookupEnv(source)
	}
	if given && *value == "" {
		return badInput("%s is empty; give it a value, or leave it out", source)
	}
	return nil
}

// table prints an operation's results as JSON, or as rows under a header.
func table[In, Out any](ctx context.Context, c *cli, api *admin.Client, op *admin.Operation[In, Out], in In, header string, row func(Out) []any) error {
	rows := 0
	err := op.Each(ctx, api, in, func(out Out) error {
		c.out.result(out, func() {
			if rows++; rows == 1 {
				c.out.header(header)
			}
			c.out.row(row(out)...)
		})
		return nil
	})
	if err == nil && rows == 0 && !c.json {
		notice("there are none")
	}
	return err
}

// tell prints an operation's one result as JSON, or as a sentence.
func tell[In, Out any](ctx context.Context, c *cli, api *admin.Client, op *admin.Operation[In, Out], in In, sentence func(Out) string) error {
	out, err := op.Call(ctx, api, in)
	if err == nil {
		c.out.done(out, "%s", sentence(out))
	}
	return err
}

// says is the sentence of a result that adds nothing to it.
func says[Out any](sentence string) func(Out) string { return func(Out) string { return sentence } }
