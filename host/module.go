package host

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/host/internal/egress"
	"github.com/wasmworker/wasmworker/host/internal/gate"
	"github.com/wasmworker/wasmworker/host/internal/wasi"
)

// Module is a handler that is ready for messages, with its settings. It is safe for concurrent use.
type Module struct {
	runtime   *Runtime
	code      *code
	info      Info
	share     *gate.Share
	group     *Group       // or nil
	slowUntil atomic.Int64 // by the clock of now
	pool      pool
	kept      holding // of its group's snapshots
	close     func() error

	// origin is what every instance starts from, or nil if each has to make its own.
	origin *origin

	timeout      time.Duration
	memory       int64
	output       int
	args, env    []string
	mounts       []*wasi.Mount
	http         *egress.Client
	kv           KV
	allowPublish []string
	secrets      secrets
	logs         *logs
}

// Info describes a module.
type Info struct {
	Digest        string   // sha256:HEX of the module as it was given
	Kind          string   // "reactor" or "command"
	Size          int64    // bytes
	Imports       []string // each as MODULE.NAME, sorted
	Reset         string   // how an instance gets back to its initial state: one of the Reset constants
	ResetWhy      string   // why that way, in words
	InitialMemory int64    // bytes of linear memory that each message starts with
	Cached        bool     // its compiled code came from the disk
}

// The values of [Info.Reset], fastest first.
const (
	ResetPages      = "pages"      // the pages that a message wrote are restored from a snapshot
	ResetCopy       = "copy"       // the whole memory is restored from a snapshot
	ResetInitialise = "initialise" // the initialiser runs again for each message
)

// Load checks, compiles and initialises a module. Its error is one line with the cause and the fix.
// It does not keep wasm or ctx. The module must be closed.
func (r *Runtime) Load(ctx context.Context, wasm []byte, settings Settings) (_ *Module, err error) {
	if !r.enter() {
		return nil, ErrClosed
	}
	defer r.busy.Done()
	m := &Module{runtime: r, share: r.gate.Share()}
	m.close = sync.OnceValue(m.free)
	defer func() {
		if err != nil {
			_ = m.Close() // The first error is the one that helps.
		}
	}()
	if err := m.apply(settings); err != nil {
		return nil, err
	}
	if m.code, err = r.acquire(ctx, wasm, m.memory); err != nil {
		return nil, err
	}
	m.info = Info{Digest: m.code.digest, Kind: "reactor", Size: int64(len(wasm)), Cached: m.code.cached}
	if m.code.command {
		m.info.Kind = "command"
	}
	if err := m.prepare(ctx); err != nil {
		return nil, err
	}
	if err := m.keepSnapshot(); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.modules[m] = struct{}{}
	return m, nil
}

// Info describes the module.
func (m *Module) Info() Info {
	info := m.info
	info.Imports = slices.Clone(m.code.imports)
	return info
}

// Digest is that of Info, for a caller that needs only that.
func (m *Module) Digest() string { return m.info.Digest }

// Handle runs the handler on a message, in an instance that holds nothing of any other. A crash is a
// result. An error means that there is no verdict: ctx ended, which stops the handler, or the host failed.
func (m *Module) Handle(ctx context.Context, message *abi.Message) (abi.Result, error) {
	if err := m.admit(ctx); err != nil {
		return abi.Result{}, err
	}
	defer m.dismiss()
	in, open := m.pool.take()
	if !open {
		return abi.Result{}, ErrClosed
	}
	var kept *instance
	defer func() { m.pool.give(kept) }()

	var making time.Duration
	var err error
	if in == nil {
		if in, making, err = m.makeInTurn(ctx, m.origin); err != nil {
			return abi.Result{}, err
		}
	}
	in.kept.give()
	result, err := in.handle(ctx, message)
	result.CPU += making
	if in.rest() {
		kept = in
	} else {
		in.close()
	}
	if !errors.Is(err, errStale) {
		return result, err
	}

	// Its random numbers would repeat, so this message gets an instance that has drawn its own.
	if in, _, err = m.makeInTurn(ctx, nil); err != nil {
		return abi.Result{}, err
	}
	defer in.close()
	return in.handle(ctx, message)
}

// makeInTurn makes an instance in a slot, and at the module's cost: a module can be large, and need a
// new instance for every message.
func (m *Module) makeInTurn(ctx context.Context, o *origin) (*instance, time.Duration, error) {
	turn := m.share.Turn()
	if turn.Take(now(), ctx.Done()); !turn.Held() {
		return nil, 0, context.Cause(ctx)
	}
	began := now()
	in, err := m.newInstance(o)
	ended := now()
	if turn.Leave(ended); m.group != nil {
		m.group.charge(ended - began)
	}
	return in, ended - began, err
}

// Close waits for the messages that are running, and frees the module.
func (m *Module) Close() error { return m.close() }

func (m *Module) free() error {
	m.pool.close()
	m.kept.give()
	var errs []error
	if m.origin != nil {
		errs = append(errs, m.origin.close())
	}
	for _, mount := range m.mounts {
		errs = append(errs, mount.Close())
	}
	if m.http != nil {
		m.http.Close()
	}
	if m.code != nil {
		errs = append(errs, m.runtime.release(m.code))
	}
	m.runtime.mu.Lock()
	defer m.runtime.mu.Unlock()
	delete(m.runtime.modules, m)
	return errors.Join(errs...)
}
