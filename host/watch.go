package host

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tetratelabs/wazero/sys"

	"github.com/wasmworker/wasmworker/abi"
)

const (
	// maxStack is the size past which a native stack is an overflow. A stack doubles when it is full,
	// so a handler can count on half of this.
	maxStack = 8 << 20

	// grace is how long a message runs before it needs a slot: handing one over would take longer.
	grace = 50 * time.Microsecond
	// A module gets none for slowFor after a run of more than slowRun.
	slowRun = 2 * time.Millisecond
	slowFor = 10 * time.Second

	// Fuel is dealt out in portions. One fuel is a fraction of a nanosecond of ordinary code, but up to
	// slowestFuel in code that does nothing but touch new pages. So portions are small near the deadline,
	// and where the memory has so many pages that touching them all would take long.
	slowestFuel   = 2 * time.Microsecond
	largePortion  = 200_000
	smallPortion  = 50_000
	lastPortion   = 2_000
	smallMemories = 16 << 20
)

var epoch = time.Now()

// now reads the monotonic clock alone, which is half the cost of time.Now.
func now() time.Duration { return time.Since(epoch) }

// A watch keeps the time of a run, by the clock of now.
type watch struct {
	timeout  time.Duration
	started  time.Duration
	deadline time.Duration
	checked  time.Duration // the last reading of the clock
	waited   time.Duration // for a slot, and in blocking calls
	blocked  time.Duration // in those calls alone
	cpu      time.Duration // known at the end
	charged  time.Duration // to its group's cap
}

func (in *instance) startWatch(timeout time.Duration) {
	t := now()
	in.watch = watch{timeout: timeout, started: t, checked: t, deadline: t + timeout}
	// The first portion is small, so that a long handler soon comes to the gate.
	in.fuel.Set(uint64(min(in.portion(), smallPortion)))
	// Even that one can take long, by touching new pages. So a module that has lately been slow gets
	// no grace, and waits for a slot before it starts.
	if t < time.Duration(in.module.slowUntil.Load()) {
		wait := in.turn.Take(t, in.done)
		in.checked, in.waited, in.deadline = t+wait, wait, in.deadline+wait
	}
}

func (in *instance) stopWatch() {
	t := now()
	in.turn.Finish(t)
	if in.cpu = t - in.started - in.waited; in.cpu > slowRun && in.message != nil {
		in.module.slowUntil.Store(int64(t + slowFor))
	}
	if in.module.group != nil {
		in.module.group.charge(in.cpu - in.charged)
	}
}

func (in *instance) portion() int32 {
	most := time.Duration(largePortion)
	if len(in.memory.Bytes()) > smallMemories {
		most = smallPortion
	}
	return int32(min(max((in.deadline-in.checked)/slowestFuel, lastPortion), most))
}

// meter is called when the fuel runs out, after Check as every host function is, and returns more.
func (in *instance) meter([]uint64) int32 {
	if in.entry.stack.Len() > maxStack {
		in.crash(abi.ReasonStackOverflow, "calls are nested too deeply")
	}
	return in.portion()
}

// Check ends the run if it is cancelled or its time is up, and takes turns on the CPU.
func (in *instance) Check() {
	in.checked = now()
	in.checkEnd()
	if in.module.group != nil {
		in.keepToCap()
	}
	if in.checked-in.started-in.waited >= grace && in.turn.Due(in.checked) {
		in.excuse(in.turn.Take(in.checked, in.done))
	}
}

// excuse takes a wait that the host imposed off the run's clock, and ends a run that was cancelled in it.
func (in *instance) excuse(wait time.Duration) {
	in.checked, in.waited, in.deadline = in.checked+wait, in.waited+wait, in.deadline+wait
	in.checkEnd()
}

func (in *instance) checkEnd() {
	select {
	case <-in.done:
		in.halt(&stop{err: context.Cause(in.ctx)})
	default:
	}
	if in.checked >= in.deadline {
		in.crash(abi.ReasonTimeout, "it did not finish within %s", in.timeout)
	}
}

// block runs wait without a slot, and with a context that ends at the deadline. If it does end, so
// does the run: a handler never sees the error that its own deadline caused.
func (in *instance) block(wait func(context.Context)) {
	from := now()
	in.turn.Leave(from)
	ctx, cancel := context.WithDeadline(in.ctx, epoch.Add(in.deadline))
	defer cancel()
	reclaim := in.lend()
	wait(ctx)
	in.checked = now()
	in.waited, in.blocked = in.waited+in.checked-from, in.blocked+in.checked-from
	reclaim()
	in.Check()
}

// Sleep is WASI's.
func (in *instance) Sleep(d time.Duration) {
	in.block(func(ctx context.Context) {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-ctx.Done():
		}
	})
}

// A stop is why the host ended a run: a crash, or else an error that leaves no verdict.
type stop struct {
	reason, cause string
	err           error
}

// A panic is the only way out of a guest. wazero adds the guest's stack to any but a sys.ExitError.
var (
	errStopped = errors.New("stopped by the host")
	errExited  = sys.NewExitError(0)
)

func (in *instance) halt(why *stop) {
	in.stopped = why
	panic(errStopped)
}

func (in *instance) crash(reason, format string, args ...any) {
	in.halt(&stop{reason: reason, cause: fmt.Sprintf(format, args...)})
}

// Exit is WASI's. Unlike wazero's own, it leaves the instance open.
func (in *instance) Exit(status uint32) {
	if _, ok := exitVerdict(status); !ok || in.message == nil || in.entry.name != abi.ExportStart {
		in.crash(abi.ReasonExit, "it exited with status %d", status)
	}
	in.exited, in.status = true, status
	panic(errExited)
}
