package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/worker"
)

// headerSessionID is the header that --key sets, for order_by: header:session-id.
const headerSessionID = "session-id"

func sendCommand(c *cli) *cobra.Command {
	var p broker.Publication
	var headers []string
	var key, delay string
	var lines bool
	cmd := &cobra.Command{
		Use:   "send QUEUE [FILE]",
		Short: "Publish one message, or one a line",
		Long: "Publish FILE, or stdin, as one message. It succeeds only once the broker has confirmed all.\n" +
			"A queue that is missing is made. With --exchange, QUEUE is the routing key.",
		Example: "  echo '{\"InvoiceId\":7}' | wasmworker send invoices\n  wasmworker send invoices --lines invoices.jsonl",
		Args:    takes(1, 2),
		PreRunE: func(*cobra.Command, []string) (err error) {
			if p.Delay, err = config.ParseDuration(delay); err != nil {
				return badInput("--delay: %w", err)
			}
			if p.Headers, err = parseHeaders(headers); err == nil && key != "" {
				p.Headers[headerSessionID] = key
			}
			return err
		},
		RunE: c.onBroker(func(ctx context.Context, conf *config.Config, b broker.Broker, args []string) (err error) {
			var input io.ReadCloser
			if lines {
				if input, err = openInput(ctx, args[1:]); err != nil {
					return err
				}
				defer input.Close()
			} else if p.Body, err = readBody(ctx, args[1:]); err != nil {
				return err
			}
			to, err := address(ctx, conf, b, &p, args[0])
			if err != nil {
				return err
			}
			result := struct {
				Sent int64  `json:"sent"`
				ID   string `json:"id,omitempty"`
			}{Sent: 1}
			if lines {
				result.Sent, err = sendLines(ctx, b, p, input)
			} else {
				p = stamped(p)
				result.ID, err = p.ID, <-b.Publish(ctx, p)
			}
			if err == nil {
				c.out.done(result, "sent %s to %s", plural(result.Sent, "message"), to)
			}
			return err
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&lines, "lines", false, "send each line that is not blank as a message; --id gets each line's number added")
	messageFlags(flags, &p.Message, &headers)
	flags.StringVar(&key, "key", "", "the `KEY` that orders it: sets the header "+headerSessionID)
	flags.StringVar(&delay, "delay", "0", "have the broker hold it for this `DURATION`")
	flags.Uint8Var(&p.Priority, "priority", 0, "its priority, `N` from 0 to 255, where the queue has priorities")
	flags.StringVar(&p.To.Exchange, "exchange", "", "publish to this `EXCHANGE`, with QUEUE as the routing key")
	return cmd
}

// messageFlags adds the flags that send and invoke share.
func messageFlags(flags *pflag.FlagSet, m *broker.Message, headers *[]string) {
	flags.StringVar(&m.ID, "id", "", "the message's `ID` (default: a random one)")
	flags.StringVar(&m.CorrelationID, "correlation-id", "", "its correlation `ID`")
	flags.StringVar(&m.ContentType, "content-type", "", "its content `TYPE`")
	flags.StringArrayVar(headers, "header", nil, "a header, as `NAME=VALUE`; may be repeated")
}

// address points a publication at its destination, makes that if it is a missing queue, and returns
// its name for people.
func address(ctx context.Context, conf *config.Config, b broker.Broker, p *broker.Publication, name string) (string, error) {
	if d, ok := b.(broker.Delayer); ok && p.Delay > d.MaxDelay() {
		return "", badInput("--delay: this broker holds a message for at most %s", d.MaxDelay())
	}
	if p.To.Exchange != "" {
		p.To.Key = name
		return "exchange " + p.To.Exchange, nil
	}
	p.To.Queue = name
	info, err := b.Queue(ctx, name)
	if errors.Is(err, broker.ErrNotFound) {
		if err := b.CreateQueue(ctx, conf.Queue(name)); err != nil {
			return "", err
		}
		notice("made the queue %s", name)
		info, err = b.Queue(ctx, name)
	}
	if err == nil && p.Priority > 0 {
		notice("--priority: %s", priorities(info))
	}
	return name, err
}

func priorities(q broker.QueueInfo) string {
	switch {
	case q.Priorities == broker.Unknown:
		return "a classic queue honours it up to its x-max-priority, if it has one; a quorum queue on RabbitMQ 4 knows normal (0 to 4) and high; on 3.13 it has no priorities"
	case q.Priorities == 1:
		return fmt.Sprintf("%s is a %s queue with no priorities, so the number is carried but ignored", q.Name, q.Type)
	case q.Type == "quorum":
		return fmt.Sprintf("%s is a quorum queue, which knows only normal (0 to 4) and high (5 and above), and serves two high to one normal", q.Name)
	}
	return fmt.Sprintf("%s is a %s queue that honours 0 to %d, and takes anything higher as %[3]d", q.Name, q.Type, q.Priorities-1)
}

func stamped(p broker.Publication) broker.Publication {
	if p.ID == "" {
		p.ID = worker.NewID()
	}
	p.Timestamp = time.Now()
	return p
}

// sendLines publishes each line like template, and returns how many the broker confirmed.
func sendLines(ctx context.Context, b broker.Publisher, template broker.Publication, input io.Reader) (sent int64, err error) {
	type pending struct {
		line    int
		confirm <-chan error
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	unconfirmed := make(chan pending, 8192)
	lines := bufio.NewScanner(transform.NewReader(input, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, 64<<10), maxBody)
	number := 1
	go func() {
		defer close(unconfirmed)
		for ; lines.Scan() && lines.Err() == nil; number++ { // after an error, a line may be cut short
			if len(bytes.TrimSpace(lines.Bytes())) == 0 {
				continue
			}
			p := template
			if p.Body = bytes.Clone(lines.Bytes()); p.ID != "" {
				p.ID += "-" + strconv.Itoa(number)
			}
			select {
			case unconfirmed <- pending{number, b.Publish(ctx, stamped(p))}:
			case <-ctx.Done():
				return
			}
		}
	}()
	for p := range unconfirmed {
		if err := <-p.confirm; err != nil {
			return sent, fmt.Errorf("line %d: %w; the %s before it were sent, and some after it may have been", p.line, err, plural(sent, "message"))
		}
		sent++
	}
	if err = errors.Join(lines.Err(), ctx.Err()); errors.Is(err, bufio.ErrTooLong) {
		err = badInput("longer than %s", config.Size(maxBody))
	}
	if err != nil {
		return sent, fmt.Errorf("line %d: %w; the %s before it were sent", number, err, plural(sent, "message"))
	}
	return sent, nil
}
