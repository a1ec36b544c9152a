package nats

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/wasmworker/wasmworker/internal/natslink"
)

// JetStream does not tie a consumer to a connection, so its subscribers answer on a subject named after
// it. The server says at once when nobody listens there: when the last of them has left or died.
const (
	presencePrefix = "wasmworker.present."
	pingWait       = time.Second
)

type presence int

const (
	absent presence = iota
	silent          // connected, as far as the server knows, and not answering
	present
)

func attend(c *natslink.Conn, name string) (*nats.Subscription, error) {
	return c.Listen(presencePrefix+name, func(m *nats.Msg) { _ = m.Respond(nil) })
}

func ping(ctx context.Context, c *natslink.Conn, name string) (presence, error) {
	brief, cancel := context.WithTimeout(ctx, pingWait)
	defer cancel()
	answers, err := c.Ask(brief, &nats.Msg{Subject: presencePrefix + name})
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return silent, ctx.Err()
	case err != nil || natslink.Status(answers[0]) != "":
		return absent, err
	}
	return present, nil
}

// census counts a consumer's subscribers. Those that are silent count as one.
func census(ctx context.Context, c *natslink.Conn, name string) (int, error) {
	answers, err := gather(ctx, c, &nats.Msg{Subject: presencePrefix + name}, 5*time.Millisecond)
	if len(answers) == 1 && natslink.Status(answers[0]) != "" {
		return 0, err
	}
	return max(len(answers), 1), err
}

// gather returns the answers to a request that several may answer, once none has come for a while.
func gather(ctx context.Context, c *natslink.Conn, request *nats.Msg, quiet time.Duration) (all []*nats.Msg, err error) {
	answers, stop, err := c.AskForMany(request, 1024)
	if err != nil {
		return nil, err
	}
	defer stop()
	for wait := pingWait; ; wait = quiet {
		select {
		case m := <-answers:
			if all = append(all, m); natslink.Status(m) != "" {
				return all, nil
			}
		case <-time.After(wait):
			if len(answers) == 0 {
				return all, nil
			}
		case <-c.Lost():
			return nil, natslink.ErrLost
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
