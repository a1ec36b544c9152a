package host

import (
	"context"
	"errors"
	"fmt"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/host/internal/egress"
)

const (
	maxFields      = 64 << 10 // bytes in a field list
	maxRequestBody = 16 << 20
	// maxCalls is how many HTTP and key-value calls one message may make.
	maxCalls = 10_000
)

// granted is what a run has done with its capabilities.
type granted struct {
	reply, replyHeaders []byte
	calls               int
	published           []abi.Publication
	publishedBytes      int
	storedBytes         int
}

// A refusal is a capability call that fails with another status than abi.StatusFailed.
type refusal struct {
	status int32
	text   string
}

func (r *refusal) Error() string { return r.text }

func refuse(status int32, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

// capability makes a host function of a call that may fail: the guest gets a status, and the cause as
// its reply.
func capability(call func(*instance, []uint64) (int32, error)) func(*instance, []uint64) int32 {
	return func(in *instance, a []uint64) int32 {
		in.reply, in.replyHeaders = nil, nil
		if in.message == nil {
			in.reply = []byte("capabilities are denied while the module initialises; make the call from the handler")
			return abi.StatusDenied
		}
		result, err := call(in, a)
		if err == nil {
			return result
		}
		in.reply = []byte(err.Error())
		if r, ok := errors.AsType[*refusal](err); ok {
			return r.status
		}
		return abi.StatusFailed
	}
}

// outside makes a call that leaves the host, and waits for it without using the CPU.
func (in *instance) outside(call func(context.Context) error) (err error) {
	if in.calls++; in.calls > maxCalls {
		return refuse(abi.StatusTooLarge, "a message may make %d HTTP and key-value calls", maxCalls)
	}
	in.block(func(ctx context.Context) { err = call(ctx) })
	return err
}

func parseFields(list []byte) ([]abi.Field, error) {
	if len(list) > maxFields {
		return nil, refuse(abi.StatusTooLarge, "the arguments and headers are longer than %s", formatBytes(maxFields))
	}
	fields, err := abi.ParseFields(list)
	if err != nil {
		return nil, refuse(abi.StatusInvalid, "%v", err)
	}
	return fields, nil
}

func (in *instance) http(a []uint64) (int32, error) {
	list, body := in.Bytes(a[0], a[1]), in.Bytes(a[2], a[3])
	fields, err := parseFields(list)
	if err != nil {
		return 0, err
	}
	if len(body) > maxRequestBody {
		return 0, refuse(abi.StatusTooLarge, "the request's body is longer than %s", formatBytes(maxRequestBody))
	}
	// The transport may read the body after the call, when the memory is another message's, or unmapped.
	body = in.clone(body)
	var response egress.Response
	err = in.outside(func(ctx context.Context) (err error) {
		response, err = in.module.http.Do(ctx, fields, body)
		return err
	})
	switch _, denied := errors.AsType[*egress.DeniedError](err); {
	case denied:
		return 0, refuse(abi.StatusDenied, "%v", err)
	case errors.Is(err, egress.ErrInvalid):
		return 0, refuse(abi.StatusInvalid, "%v", err)
	case errors.Is(err, egress.ErrTooLarge):
		return 0, refuse(abi.StatusTooLarge, "%v", err)
	case err != nil:
		return 0, err
	}
	in.reply, in.replyHeaders = response.Body, abi.AppendFields(nil, response.Headers...)
	return int32(response.Status), nil
}
