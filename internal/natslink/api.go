package natslink

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/wasmworker/wasmworker/internal/wait"
)

// ErrNobody is a request to a subject on which nothing listens.
var ErrNobody = errors.New("nothing answers on the NATS server")

// The JetStream error codes that callers tell apart.
const (
	CodeAccountFull       jetstream.ErrorCode = 10002
	CodeNoPeers           jetstream.ErrorCode = 10005
	CodeNoLeader          jetstream.ErrorCode = 10008
	CodeConsumerNotFound  jetstream.ErrorCode = 10014
	CodeServerFull        jetstream.ErrorCode = 10023
	CodeMessageNotFound   jetstream.ErrorCode = 10037
	CodeSequenceNotFound  jetstream.ErrorCode = 10043
	CodeMessageTooLarge   jetstream.ErrorCode = 10054
	CodeStreamExists      jetstream.ErrorCode = 10058
	CodeStreamNotFound    jetstream.ErrorCode = 10059
	CodeWrongSequence     jetstream.ErrorCode = 10071
	CodeNotClustered      jetstream.ErrorCode = 10074
	CodeStoreFailed       jetstream.ErrorCode = 10077
	CodeConsumerNotUnique jetstream.ErrorCode = 10100
	CodeSequenceInFlight  jetstream.ErrorCode = 10164
	CodeTooManyRequests   jetstream.ErrorCode = 10167
)

// Code returns the JetStream error code in err, or 0.
func Code(err error) jetstream.ErrorCode {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return api.ErrorCode
	}
	return 0
}

// Conflict reports whether a publish failed because its subject was not as it expected.
func Conflict(err error) bool {
	return Code(err) == CodeWrongSequence || Code(err) == CodeSequenceInFlight
}

// Request makes a request to the JetStream API, such as STREAM.INFO.name.
func Request(operation string, body any) *nats.Msg {
	m := &nats.Msg{Subject: "$JS.API." + operation}
	if body != nil {
		m.Data, _ = json.Marshal(body) // only plain structs and maps come here
	}
	return m
}

// Status returns the status code of a message from the server itself, or "".
func Status(m *nats.Msg) string {
	if len(m.Data) > 0 || m.Reply != "" {
		return ""
	}
	return m.Header.Get("Status")
}

// Decode returns the error in an answer from JetStream, or else stores the answer in result, if any.
func Decode(answer *nats.Msg, result any) error {
	if Status(answer) == "503" {
		return ErrNobody
	}
	var failure struct{ Error *jetstream.APIError }
	if err := json.Unmarshal(answer.Data, &failure); err != nil {
		return fmt.Errorf("the answer is not from JetStream: %w", err)
	}
	if failure.Error != nil {
		return failure.Error
	}
	if result == nil {
		return nil
	}
	return json.Unmarshal(answer.Data, result)
}

// Call sends one request that JetStream answers.
func (c *Conn) Call(ctx context.Context, request *nats.Msg, result any) error {
	answers, err := c.Ask(ctx, request)
	if err != nil {
		return err
	}
	return Decode(answers[0], result)
}

// API calls the JetStream API.
func (c *Conn) API(ctx context.Context, operation string, body, result any) error {
	return c.Call(ctx, Request(operation, body), result)
}

// CreateStream makes a stream unless it exists: with three replicas, where the server is in a cluster.
// It waits a while for a cluster that is still electing a leader, or whose leader has yet to hear from
// the other servers.
func (c *Conn) CreateStream(ctx context.Context, config jetstream.StreamConfig) error {
	for start := time.Now(); ; {
		err := c.createStream(ctx, config)
		if forming := Code(err) == CodeNoPeers || Code(err) == CodeNoLeader; !forming || time.Since(start) > Patience {
			return err
		}
		if err := wait.For(ctx, 10*time.Millisecond+time.Since(start)/10); err != nil {
			return err
		}
	}
}

func (c *Conn) createStream(ctx context.Context, config jetstream.StreamConfig) error {
	err := c.API(ctx, "STREAM.INFO."+config.Name, nil, nil)
	if Code(err) != CodeStreamNotFound {
		return err
	}
	config.Replicas = 3
	err = c.API(ctx, "STREAM.CREATE."+config.Name, config, nil)
	if Code(err) == CodeNotClustered {
		config.Replicas = 1
		err = c.API(ctx, "STREAM.CREATE."+config.Name, config, nil)
	}
	if err != nil && Code(err) != CodeStreamExists {
		return err
	}
	return c.AwaitStream(ctx, strings.NewReplacer("*", "probe", ">", "probe").Replace(config.Subjects[0]))
}

// AwaitStream waits a while for a stream to listen on a subject. In a cluster none does during an
// election, and this server hears of a new stream later than its maker does.
func (c *Conn) AwaitStream(ctx context.Context, subject string) error {
	if c.ConnectedClusterName() == "" {
		return nil
	}
	for start := time.Now(); ; time.Sleep(time.Millisecond + time.Since(start)/10) {
		// No stream has this name, so the probe is answered and not stored.
		err := c.Call(ctx, &nats.Msg{Subject: subject, Header: nats.Header{jetstream.ExpectedStreamHeader: {"."}}}, nil)
		if Code(err) != 0 {
			return nil
		}
		if !errors.Is(err, ErrNobody) || time.Since(start) > clusterPatience {
			return err
		}
	}
}

// Stored is the answer to STREAM.MSG.GET, which comes from a stream's leader and so is never stale.
type Stored struct {
	Message struct {
		Subject string
		Seq     uint64
		Hdrs    []byte
		Data    []byte
	}
}
