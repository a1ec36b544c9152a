// Package admin is a host's HTTP side: the probes, the metrics, and the API that the commands and the
// console use.
//
// Each thing that the API does is one [Operation]. Its route, its OpenAPI description and its client
// all come from that one value, and a command that needs no running host runs it in its own process.
package admin

import (
	"context"
	"errors"
	"io"
	"net/http"
	"reflect"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/deadletter"
	"github.com/wasmworker/wasmworker/internal/quota"
	"github.com/wasmworker/wasmworker/internal/service"
)

// An Operation takes an In and gives Outs. The fields of In that its path names are in the path. The
// rest are a JSON body, or the query if the method has no body or the body is an Upload.
type Operation[In, Out any] struct {
	route
	run func(c *call, in In, emit func(Out) error) error
}

type route struct {
	id, method, path, summary string
	operator                  bool   // tenants may not use it
	stream                    bool   // it gives any number of Outs, as lines of JSON; others give one
	upload                    string // the content type of its Upload
	in, out                   reflect.Type
	serve                     func(c *call, r *http.Request, emit func(any) error) error
}

// routes holds every operation.
var routes []*route

// many defines an operation that gives any number of results.
func many[In, Out any](r route, run func(c *call, in In, emit func(Out) error) error) *Operation[In, Out] {
	op := &Operation[In, Out]{route: r, run: run}
	op.stream, op.in, op.out = true, reflect.TypeFor[In](), reflect.TypeFor[Out]()
	op.serve = func(c *call, r *http.Request, emit func(any) error) error {
		var in In
		if err := op.decode(r, &in, c.bodyLimit()); err != nil {
			return err
		}
		return run(c, in, func(out Out) error { return emit(out) })
	}
	routes = append(routes, &op.route)
	return op
}

// one defines an operation that gives one result.
func one[In, Out any](r route, run func(c *call, in In) (Out, error)) *Operation[In, Out] {
	op := many(r, func(c *call, in In, emit func(Out) error) error {
		out, err := run(c, in)
		if err != nil {
			return err
		}
		return emit(out)
	})
	op.stream = false
	return op
}

// Upload is the raw body of a request.
type Upload struct {
	Content io.Reader `json:"-"`
}

func (u *Upload) content() *io.Reader { return &u.Content }

type uploader interface{ content() *io.Reader }

// A call is one use of an operation.
type call struct {
	context.Context
	service *service.Service
	tenant  *service.Tenant // nil for the operator
	who     string          // for the log and for histories
	noted   []any           // what it changed, for the log
	flush   func()          // sends what has been emitted so far
}

// note adds to the log's line on a change. The input as a whole is not logged: it may be a secret.
func (c *call) note(attrs ...any) { c.noted = append(c.noted, attrs...) }

// An Error is a failure as the API tells it.
type Error struct {
	Message string `json:"error"`
	Status  int    `json:"status"`
	// Input says that the fault is in the request, so that sending it again cannot help.
	Input bool `json:"bad_input"`
}

func (e *Error) Error() string { return e.Message }

// AsError gives any failure its status.
func AsError(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return &Error{Message: err.Error(), Status: known.Status, Input: known.Input}
	}
	if _, bad := errors.AsType[service.InputError](err); bad || errors.Is(err, broker.ErrInvalid) || errors.Is(err, deadletter.ErrBadRequest) {
		return &Error{Message: err.Error(), Status: http.StatusBadRequest, Input: true}
	}
	for cause, status := range map[error]int{
		broker.ErrNotFound: http.StatusNotFound, broker.ErrNoRoute: http.StatusNotFound, broker.ErrTooLarge: http.StatusRequestEntityTooLarge,
		broker.ErrBusy: http.StatusConflict, broker.ErrOrdered: http.StatusConflict, deadletter.ErrElsewhere: http.StatusConflict,
		service.ErrNotEmpty: http.StatusConflict, broker.ErrUnsupported: http.StatusNotImplemented, quota.ErrBacklog: http.StatusTooManyRequests,
	} {
		if errors.Is(err, cause) {
			return &Error{Message: err.Error(), Status: status}
		}
	}
	return &Error{Message: err.Error(), Status: http.StatusServiceUnavailable} // the broker or the store
}
