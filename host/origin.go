package host

import (
	"context"
	"fmt"
	"strings"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/host/internal/rewrite"
	"github.com/wasmworker/wasmworker/host/internal/snapshot"
	"github.com/wasmworker/wasmworker/host/internal/wasi"
)

// An origin is the state that an instance returns to after each message. It may hold secrets, so it
// belongs to one Module.
type origin struct {
	image   *snapshot.Image
	globals []uint64
	system  wasi.State

	initialised bool // it was taken after the initialisers, not before
	seeded      bool // they drew random numbers
}

func (o *origin) close() error {
	o.system.Close()
	return o.image.Close()
}

// capture makes the present state the instance's own origin.
func (in *instance) capture(initialised bool) error {
	o := &origin{
		image:       snapshot.Capture(in.memory, in.module.runtime.portable),
		initialised: initialised,
		seeded:      in.system.Drew,
		system:      in.system.Save(),
	}
	for _, g := range in.globals {
		o.globals = append(o.globals, g.Get())
	}
	in.ownsOrigin = true
	return in.adopt(o)
}

// adopt gives an instance that has no origin the state of one.
func (in *instance) adopt(o *origin) error {
	in.origin = o
	if err := in.memory.Adopt(o.image); err != nil {
		return fmt.Errorf("mapping the module's snapshot: %w", err)
	}
	in.system.Adopt(o.system)
	if !in.restoreRest() {
		return fmt.Errorf("the memory cannot take the snapshot's size of %d bytes", o.image.Size())
	}
	return nil
}

// reset returns the instance to its origin, and says whether it could.
func (in *instance) reset() bool {
	in.run = run{}
	if in.origin == nil || in.flagged(rewrite.FlagChanged) || in.memory.Reset() != nil {
		return false
	}
	in.system.Restore(in.origin.system)
	return in.restoreRest()
}

// restoreRest restores what wazero holds: the globals, and its idea of the memory's size.
func (in *instance) restoreRest() bool {
	for i, g := range in.globals {
		g.Set(in.origin.globals[i])
	}
	in.flags.Set(0)
	return in.announceSize()
}

// prepare initialises a first instance, and finds from what it does how instances can be reset.
func (m *Module) prepare(ctx context.Context) (err error) {
	in, err := m.newInstance(nil)
	if err != nil {
		return err
	}
	defer func() {
		if in != nil {
			in.close()
		}
	}()
	if err := in.initialise(ctx); err != nil {
		return in.loadError(err)
	}
	m.info.InitialMemory = int64(len(in.memory.Bytes()))
	shareable := !in.flagged(rewrite.FlagChanged)
	if err := in.capture(true); err != nil {
		return err
	}
	in.begin(ctx, nil, m.initTimeout())
	fresh, err := in.reseed()
	if in.end(); err != nil {
		return in.loadError(err)
	}
	m.info.Reset, m.info.ResetWhy = m.describeReset(in.origin, fresh, shareable)

	if !fresh {
		// Instances go back to before the initialisers, which is still quicker than making new ones.
		in.close()
		if in, err = m.newInstance(nil); err != nil {
			return err
		}
		if err := in.capture(false); err != nil {
			return err
		}
	}
	if shareable || !fresh {
		m.origin, in.ownsOrigin = in.origin, false
	}
	if in.rest() {
		m.pool.idle, in = append(m.pool.idle, in), nil
	}
	return nil
}

func (m *Module) describeReset(o *origin, fresh, shareable bool) (reset, why string) {
	switch {
	case !fresh && m.code.reseeds:
		return ResetInitialise, "it draws random numbers while it initialises, and " + abi.ExportReseed +
			" says that it cannot reseed, so a snapshot would repeat them; update its SDK"
	case !fresh:
		return ResetInitialise, "it draws random numbers while it initialises, and a snapshot would repeat them; use an SDK, or export " +
			abi.ExportReseed
	case o.image.Tracked():
		reset, why = ResetPages, "only the pages that a message wrote are restored from a snapshot"
	case o.image.Size() <= snapshot.MaxCopied:
		reset, why = ResetCopy, "its memory is so small that copying all of it from a snapshot is quickest"
	default:
		reset, why = ResetCopy, "this system does not tell which pages were written, so all are compared with a snapshot"
	}
	if !shareable {
		why += "; each instance has a snapshot of its own, since the initialiser changes a table or segment"
	}
	return reset, why
}

// loadError words a crash that keeps a module from loading.
func (in *instance) loadError(err error) error {
	crash, err := in.outcome(err)
	if err != nil {
		return err
	}
	fix := "it must return before any message can be handled"
	switch crash.Reason {
	case abi.ReasonMemoryLimit:
		fix = "raise memory"
	case abi.ReasonTimeout:
		fix = "it must return, and leave the work to the handler"
	}
	var place string
	if innermost, _, _ := strings.Cut(crash.Stack, "\n"); innermost != "" {
		place = " in " + innermost
	}
	what := in.entry.name
	if what == rewrite.ExportStart {
		what = "start function"
	}
	lines := strings.Split(crash.Description, "\n")
	if len(lines) > 2 {
		lines = []string{lines[0], lines[len(lines)-1]}
	}
	return fmt.Errorf("the module's %s crashed (%s)%s: %s; %s", what, crash.Reason, place, oneLine(strings.Join(lines, ": ")), fix)
}
