package main

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/wasmworker/wasmworker/internal/admin"
)

func sendCommand(c *cli) *cobra.Command {
	var in admin.Sending
	cmd := &cobra.Command{
		Use:   "send QUEUE [FILE]",
		Short: "Publish one message, or one a line",
		Long: "Publish FILE, or stdin, as one message. It succeeds only once the broker has confirmed all.\n" +
			"A queue that is missing is made. With --exchange, QUEUE is the routing key.",
		Example: "  echo '{\"InvoiceId\":7}' | wasmworker send invoices\n  wasmworker send invoices --lines invoices.jsonl",
		Args:    takes(1, 2),
		RunE: c.onBroker(func(ctx context.Context, api *admin.Client, args []string) error {
			input, err := openMessage(ctx, args[1:])
			if err != nil {
				return err
			}
			defer input.Close()
			in.Queue, in.Content = args[0], input
			return tell(ctx, c, api, admin.Send, in, func(sent admin.Sent) string {
				for _, text := range sent.Notices {
					notice("%s", text)
				}
				if in.Exchange != "" {
					return "sent " + plural(sent.Sent, "message") + " to the exchange " + in.Exchange
				}
				return "sent " + plural(sent.Sent, "message") + " to " + in.Queue
			})
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&in.Lines, "lines", false, "send each line that is not blank as a message; --id gets each line's number added")
	messageFlags(flags, &in.Properties)
	flags.StringVar(&in.Key, "key", "", "the `KEY` that orders it: sets the header session-id")
	flags.StringVar(&in.Delay, "delay", "", "have the broker hold it for this `DURATION`")
	flags.Uint8Var(&in.Priority, "priority", 0, "its priority, `N` from 0 to 255, where the queue has priorities")
	flags.StringVar(&in.Exchange, "exchange", "", "publish to this `EXCHANGE`, with QUEUE as the routing key")
	return cmd
}

// messageFlags adds the flags that send and invoke share.
func messageFlags(flags *pflag.FlagSet, p *admin.Properties) {
	flags.StringVar(&p.ID, "id", "", "the message's `ID` (default: a random one)")
	flags.StringVar(&p.CorrelationID, "correlation-id", "", "its correlation `ID`")
	flags.StringVar(&p.ContentType, "content-type", "", "its content `TYPE`")
	flags.StringArrayVar(&p.Headers, "header", nil, "a header, as `NAME=VALUE`; may be repeated")
}
