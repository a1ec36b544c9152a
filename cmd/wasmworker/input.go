package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/wasmworker/wasmworker/internal/admin"
	"github.com/wasmworker/wasmworker/internal/config"
)

// openInput opens the FILE of a command line, or stdin if there is none or it is "-".
func openInput(ctx context.Context, args []string) (io.ReadCloser, error) {
	file := os.Stdin
	if len(args) > 0 && args[0] != "-" {
		var err error
		if file, err = os.Open(args[0]); err != nil {
			return nil, badInput("%w", err)
		}
	} else if atTerminal() {
		notice("reading from the terminal; end with Ctrl-D")
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		return file, nil
	} else if err == nil && info.IsDir() {
		return nil, badInput("%s is a folder", file.Name())
	}
	return interruptible(ctx, file), nil
}

// openMessage is openInput for a message, which people also write in the place of its FILE.
func openMessage(ctx context.Context, args []string) (io.ReadCloser, error) {
	input, err := openInput(ctx, args)
	if err != nil && len(args) > 0 && json.Valid([]byte(args[0])) {
		err = badInput("%w; the message itself goes to stdin: echo 'MESSAGE' | wasmworker …", err)
	}
	return input, err
}

// interruptible returns a reader that stops when ctx ends, even at a terminal or a silent pipe.
func interruptible(ctx context.Context, file *os.File) io.ReadCloser {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(w, file)
		w.CloseWithError(err)
	}()
	return r
}

// readBody reads one message's body, byte for byte.
func readBody(ctx context.Context, args []string) ([]byte, error) {
	input, err := openMessage(ctx, args)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	body, err := io.ReadAll(io.LimitReader(input, admin.MaxBody+1))
	switch {
	case err != nil && ctx.Err() == nil:
		return nil, badInput("%w", err)
	case len(body) > admin.MaxBody:
		return nil, badInput("the message is larger than %s", config.Size(admin.MaxBody))
	}
	return body, err
}

func atTerminal() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

// ask returns an error unless the person at the terminal agrees to go on.
func ask(ctx context.Context, warning string) error {
	fmt.Fprint(os.Stderr, oneLine(warning), " Go on? [y/N] ")
	answer, _ := bufio.NewReader(interruptible(ctx, os.Stdin)).ReadString('\n')
	if !atTerminal() {
		fmt.Fprintln(os.Stderr)
	}
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was changed; --yes goes on without asking")
	}
	return nil
}
