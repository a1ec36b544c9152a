package broker

// BrowseOptions shape a look at a queue.
type BrowseOptions struct {
	// Limit is the most messages to show; 0 shows all.
	Limit int
	// Owned says that wasmworker declared the queue for messages at rest, such as dead letters. It
	// has no consumer and no limit on returns, so what is looked at stays where it is.
	Owned bool
	// Shared lets the look go on beside others, which may hide messages from it. It is never ErrBusy.
	Shared bool
}

// A Visitor is shown one message of a queue. An error ends the look once the removals already asked
// for are done, and Browse returns it.
type Visitor func(d *Delivery) (Removal, error)

// A Removal says whether a browsed message leaves its queue. A nil one keeps it. Any other removes it
// once it yields nil, so the channel that Publish returns moves a message safely. The look goes on
// meanwhile; if it yields an error, the message stays and Browse ends with that error.
type Removal <-chan error

// Remove returns the Removal that waits for nothing.
func Remove() Removal { return removeNow }

var removeNow = func() Removal {
	c := make(chan error)
	close(c)
	return c
}()
