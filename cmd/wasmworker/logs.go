package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wasmworker/wasmworker/internal/admin"
)

func logsCommand(c *cli) *cobra.Command {
	var in admin.LogQuery
	cmd := &cobra.Command{
		Use:   "logs [WORKER]",
		Short: "Show what workers and their handlers have lately logged on a host",
		Args:  takes(0, 1),
		RunE: c.onHost(func(ctx context.Context, api *admin.Client, args []string) error {
			in.Worker = strings.Join(args, "")
			err := admin.Logs.Each(ctx, api, in, func(line admin.LogLine) error {
				c.out.result(line, func() { c.out.line("%s", logText(line)) })
				return c.out.flush()
			})
			if in.Follow && errors.Is(err, context.Canceled) { // Ctrl-C is how it ends
				return nil
			}
			return err
		}),
	}
	cmd.Flags().BoolVarP(&in.Follow, "follow", "f", false, "go on with new lines")
	cmd.Flags().Uint16Var(&in.Tail, "tail", 100, "start with the last `N` lines of each worker, of at most 1000")
	return cmd
}

// logText writes a line of the log for people, with its attributes in their order.
func logText(line admin.LogLine) string {
	var text strings.Builder
	members := json.NewDecoder(bytes.NewReader(line))
	members.UseNumber()
	for _, err := members.Token(); err == nil && members.More(); {
		var value any
		name, _ := members.Token()
		switch err = members.Decode(&value); name {
		case "time":
			at, _ := time.Parse(time.RFC3339, fmt.Sprint(value))
			text.WriteString(when(at))
		case "level", "msg":
			fmt.Fprintf(&text, " %-5s", value)
		case "queue":
		default:
			if s, isText := value.(string); isText && strings.ContainsAny(s, " =\"") {
				value = strconv.Quote(s)
			}
			fmt.Fprintf(&text, " %s=%v", name, value)
		}
	}
	return text.String()
}
