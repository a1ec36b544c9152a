package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/wasmworker/wasmworker/internal/admin"
	"github.com/wasmworker/wasmworker/internal/service"
)

func secretCommand(c *cli) *cobra.Command {
	named := func(args []string) admin.SecretRef {
		return admin.SecretRef{WorkerRef: admin.WorkerRef{Worker: args[0]}, Name: args[1]}
	}
	return group("secret", "Set the secrets of a tenant's worker", &cobra.Command{
		Use:   "set WORKER NAME [FILE]",
		Short: "Set a secret from FILE or stdin, without its last line break; it can never be read back",
		Args:  takes(2, 3),
		RunE: c.onHost(func(ctx context.Context, api *admin.Client, args []string) error {
			value, err := readSecret(ctx, args[2:])
			if err != nil {
				return err
			}
			return tell(ctx, c, api, admin.SetSecret, admin.Secret{SecretRef: named(args), Value: value}, says[service.Status]("set "+args[1]))
		}),
	}, &cobra.Command{
		Use:   "delete WORKER NAME",
		Short: "Remove a secret",
		Args:  takes(2, 2),
		RunE: c.onHost(func(ctx context.Context, api *admin.Client, args []string) error {
			return tell(ctx, c, api, admin.DeleteSecret, named(args), says[service.Status]("removed "+args[1]))
		}),
	})
}

func readSecret(ctx context.Context, args []string) (string, error) {
	var value []byte
	var err error
	if len(args) == 0 && atTerminal() {
		fmt.Fprint(os.Stderr, "Value: ")
		value, err = term.ReadPassword(int(os.Stdin.Fd()))
		fmt.Fprintln(os.Stderr)
	} else {
		value, err = readBody(ctx, args)
	}
	if unread, ok := errors.AsType[*fs.PathError](err); ok && len(args) > 0 { // the argument may be the secret itself
		err = badInput("cannot read FILE: %w; the value goes in a file or on stdin, not on the command line", unread.Err)
	}
	if err == nil && !utf8.Valid(value) {
		err = badInput("a secret is UTF-8 text; put binary data in base64")
	}
	return strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(string(value), "\ufeff"), "\n"), "\r"), err
}
