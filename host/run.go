package host

import (
	"context"
	"errors"
	"time"

	"github.com/wasmworker/wasmworker/abi"
)

// A run is what an instance knows while it initialises, or while it handles one message.
type run struct {
	ctx     context.Context
	done    <-chan struct{}
	message *abi.Message // nil while initialising
	entry   *entry       // the export that was called last
	watch

	stopped *stop // why the host ended the run, if it did
	exited  bool
	status  uint32

	reason, description string
	delay               time.Duration
	output              parts
	console             *console // nil until the handler writes to it
	environ             []string
	logged              logCount

	granted
}

// maxOwnSnapshot bounds the snapshot of an instance that cannot share one, which no budget counts. A
// larger instance serves one message.
const maxOwnSnapshot = 16 << 20

// errStale reports an instance that could not reseed its random generators.
var errStale = errors.New("the instance did not reseed")

// handle is the life of one message in an instance.
func (in *instance) handle(ctx context.Context, message *abi.Message) (abi.Result, error) {
	if ctx.Err() != nil {
		return abi.Result{}, context.Cause(ctx)
	}
	var setUp time.Duration
	isNew := in.origin == nil || !in.origin.initialised
	if isNew {
		if err := in.initialise(ctx); err != nil {
			return in.outcome(err)
		}
		setUp = in.cpu
		if in.origin == nil && len(in.memory.Bytes()) <= maxOwnSnapshot {
			if err := in.capture(true); err != nil {
				return abi.Result{}, err
			}
		}
	}

	in.begin(ctx, message, in.module.timeout)
	fresh, err := in.reseed()
	if err == nil && !fresh && !isNew {
		in.end()
		return abi.Result{}, errStale
	}
	if err == nil {
		in.status, err = in.callMain()
	}
	if err == nil || in.exited {
		in.output.join() // while the time is still the handler's
	}
	in.end()
	in.cpu += setUp
	return in.outcome(err)
}

func (in *instance) callMain() (uint32, error) {
	if !in.module.code.command {
		return in.call(&in.main, uint32(len(in.message.Payload)))
	}
	in.system.Stdin = in.message.Payload
	_, err := in.call(&in.main, 0)
	return in.status, err
}

// initialise runs the start function and the initialiser, under a deadline of their own.
func (in *instance) initialise(ctx context.Context) error {
	in.begin(ctx, nil, in.module.initTimeout())
	defer in.end()
	for _, name := range in.module.code.initialisers {
		if _, err := in.call(&entry{name: name}, 0); err != nil {
			return err
		}
	}
	return nil
}

// reseed says whether the instance will now draw other random numbers than its origin would.
func (in *instance) reseed() (fresh bool, err error) {
	var answer uint32
	if in.module.code.reseeds {
		answer, err = in.call(&in.reseeder, 0)
	}
	return answer == 1 || in.origin == nil || !in.origin.seeded, err
}

func (in *instance) begin(ctx context.Context, message *abi.Message, timeout time.Duration) {
	in.run = run{ctx: ctx, done: ctx.Done(), message: message}
	in.startWatch(timeout)
}

func (in *instance) end() {
	in.stopWatch()
	in.flushLogs()
}
