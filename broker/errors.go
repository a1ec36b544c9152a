package broker

import "errors"

// The failures that callers tell apart. A driver wraps them with the name and the cause, and never
// with a password.
var (
	// ErrNotFound is a queue or an exchange that does not exist, also as the address of a publication.
	ErrNotFound = errors.New("not found")
	// ErrNoRoute is a publication to an exchange that no binding matched.
	ErrNoRoute = errors.New("no queue is bound to receive it")
	// ErrTooLarge is a publication whose body or headers the broker will never take.
	ErrTooLarge = errors.New("too large for the broker")
	// ErrInvalid is a name or a value that the broker will never take.
	ErrInvalid = errors.New("not valid on this broker")
	// ErrRefused is a publication that the broker will not take now: a queue or a disk is full.
	ErrRefused = errors.New("refused by the broker")
	// ErrBusy is a queue that someone else is browsing.
	ErrBusy = errors.New("busy: someone else is looking at it")
	// ErrOrdered is a look that would break the order of a worker.
	ErrOrdered = errors.New("a look would break a worker's order")
	// ErrUnsupported is something that this broker, as configured, cannot do.
	ErrUnsupported = errors.New("not supported")
)
