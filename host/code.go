package host

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/tetratelabs/wazero"

	"github.com/wasmworker/wasmworker/host/internal/rewrite"
)

// MaxModuleSize is the most bytes that a module may have.
const MaxModuleSize = rewrite.MaxSize

// A code is a compiled module. Every Module with the same digest shares it; it holds none of their state.
type code struct {
	digest   string
	users    int           // guarded by Runtime.mu
	building chan struct{} // held by the load that looks at, or fills in, the rest

	compiled wazero.CompiledModule
	cached   bool
	size     int
	shape
	globals []string
	memory  int64 // at the start, or -1
	names   rewrite.Names
}

// acquire returns the code of a module, which must be released.
func (r *Runtime) acquire(ctx context.Context, wasm []byte, memory int64) (*code, error) {
	if err := checkFormat(wasm); err != nil {
		return nil, err
	}
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256(wasm))
	r.mu.Lock()
	c := r.code[digest]
	if c == nil {
		c = &code{digest: digest, size: len(wasm), building: make(chan struct{}, 1)}
		r.code[digest] = c
	}
	c.users++
	r.mu.Unlock()

	if err := r.build(ctx, c, wasm, memory); err != nil {
		if closeErr := r.release(c); closeErr != nil {
			err = errors.Join(err, closeErr)
		}
		return nil, err
	}
	return c, nil
}

// build compiles a module, unless another load has. All that can refuse it cheaply comes first.
func (r *Runtime) build(ctx context.Context, c *code, wasm []byte, memory int64) error {
	select {
	case c.building <- struct{}{}:
		defer func() { <-c.building }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if c.compiled != nil {
		return checkMemory(c.memory, memory)
	}
	if m, compiled, found := r.engine.Recall(c.digest); found {
		if err := c.describe(m, memory); err != nil {
			return errors.Join(err, compiled.Close(ctx))
		}
		c.compiled, c.cached = compiled, true
		return nil
	}
	m, err := rewrite.Rewrite(wasm)
	if errors.Is(err, rewrite.ErrTruncated) {
		return errTruncated
	} else if err != nil {
		return fmt.Errorf("the module cannot be run: %w", err)
	}
	if err := c.describe(m, memory); err != nil {
		return err
	}
	c.compiled, err = r.engine.Compile(ctx, c.digest, m)
	return err
}

// describe takes what the rewriter found, and refuses a module that cannot be a handler within a memory limit.
func (c *code) describe(m *rewrite.Module, memory int64) (err error) {
	c.globals, c.memory, c.names = m.Globals, m.Memory, m.Names
	if c.shape, err = shapeOf(m); err != nil {
		return err
	}
	return checkMemory(m.Memory, memory)
}

func (r *Runtime) release(c *code) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.users--; c.users > 0 {
		return nil
	}
	delete(r.code, c.digest)
	if c.compiled == nil {
		return nil
	}
	return c.compiled.Close(context.Background())
}
