// Command wasmworker consumes queues and runs a sandboxed WebAssembly handler for each message.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/wasmworker/wasmworker/internal/admin"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/service"
)

// sections are the commands, as the help page shows them.
var sections = []struct {
	title    string
	commands []func(*cli) *cobra.Command
}{
	{"Write and run handlers:", []func(*cli) *cobra.Command{demoCommand, newCommand, checkCommand, invokeCommand, runCommand}},
	{"Messages and queues:", []func(*cli) *cobra.Command{sendCommand, dlqCommand, queueCommand, exchangeCommand, connectionsCommand, topologyCommand}},
	{"A running host:", []func(*cli) *cobra.Command{statusCommand, logsCommand, pauseCommand, resumeCommand, deployCommand, rollbackCommand, historyCommand}},
	{"Tenants:", []func(*cli) *cobra.Command{tenantCommand, workerCommand, secretCommand, usageCommand}},
}

// The exit statuses.
const (
	exitFailed   = 1 // the work failed
	exitBadInput = 2 // bad usage, config or module
)

// errReported is a failure whose details are already on stdout.
var errReported = errors.New("reported")

// cli is what all commands share.
type cli struct {
	file, host, token string
	json              bool
	out               *printer
	stderr            *logWriter
	log               *slog.Logger
	level             slog.LevelVar
	// force ends at the second SIGINT or SIGTERM. The first ends a command's context.
	force context.Context
}

func main() {
	os.Exit(execute())
}

func execute() int {
	first, second := onSignals()
	c := &cli{force: second, stderr: newLogWriter(os.Stderr)}
	c.out = newPrinter(os.Stdout, &c.json)
	root := rootCommand(c)
	began := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		began = err == nil
		c.startLog()
		return err
	}
	cmd, err := root.ExecuteContextC(first)
	c.stderr.flush()
	if err = errors.Join(err, c.out.flush()); err == nil {
		return 0
	}
	if first.Err() != nil && errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	if !began {
		err = badInput("%s; see %s --help", strings.Join(strings.Fields(err.Error()), " "), cmd.CommandPath())
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(os.Stderr, "wasmworker:", oneLine(err.Error()))
	}
	if admin.AsError(err).Input {
		return exitBadInput
	}
	return exitFailed
}

func rootCommand(c *cli) *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:           "wasmworker",
		Short:         "Run a sandboxed WebAssembly handler for each message of a queue",
		Example:       "  wasmworker demo\n  wasmworker run handler.wasm --queue invoices --broker amqp://localhost",
		Version:       service.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	flags := root.PersistentFlags()
	flags.StringVarP(&c.file, "config", "c", "", "the config `FILE` (default "+config.DefaultFile+")")
	flags.BoolVar(&c.json, "json", false, "print one JSON object a line, and log in JSON")
	setting(flags, "broker", "broker.url", "the broker's `URL`: embedded, amqp://, amqps://, nats:// or tls://")
	setting(flags, "data-dir", "data_dir", "the `DIR` of the embedded broker and of compiled code")
	setting(flags, "log-level", "log_level", "log from this `LEVEL` up: debug, info, warn or error")
	flags.StringVar(&c.host, "host", "", "the `URL` of a host elsewhere (or WASMWORKER_HOST)")
	flags.StringVar(&c.token, "token", "", "the operator's or a tenant's `TOKEN` (or WASMWORKER_TOKEN)")
	for _, section := range sections {
		root.AddGroup(&cobra.Group{ID: section.title, Title: section.title})
		for _, command := range section.commands {
			cmd := command(c)
			cmd.GroupID = section.title
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(versionCommand(c), compileCommand(c))
	c.completeNames(root)
	root.InitDefaultCompletionCmd()
	shells, _, _ := root.Find([]string{"completion"})
	shells.Args, shells.RunE = nil, needsChild
	return root
}

// group returns a command that only holds others.
func group(use, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, RunE: needsChild}
	cmd.AddCommand(children...)
	return cmd
}

// needsChild is the RunE of such a command. Cobra alone would take a misspelt child for success.
func needsChild(cmd *cobra.Command, args []string) error {
	var names []string
	for _, child := range cmd.Commands() {
		names = append(names, child.Name())
	}
	if len(args) > 0 {
		return badInput("%s has no command %q; choose from %s", cmd.Name(), args[0], strings.Join(names, ", "))
	}
	return badInput("%s needs a command; choose from %s", cmd.Name(), strings.Join(names, ", "))
}

// takes checks the number of arguments, and answers a wrong one with the usage line.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
}

// badInput returns an error that ends the program with exitBadInput.
var badInput = service.BadInput

// onSignals returns contexts that end at the first and at the second signal. A third ends the process.
func onSignals() (first, second context.Context) {
	first, endFirst := context.WithCancel(context.Background())
	second, endSecond := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		endFirst()
		<-signals
		endSecond()
		signal.Stop(signals)
	}()
	return first, second
}
