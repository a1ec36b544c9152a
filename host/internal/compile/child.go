package compile

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"time"
)

// Limits is what one compilation may take.
type Limits struct {
	Time   time.Duration
	Memory int64
}

// LimitsFor returns the limits for a module of a size: several times what a real one needs.
func LimitsFor(size int) Limits {
	return Limits{
		Time:   min(30*time.Second+time.Duration(size>>20)*20*time.Second, 10*time.Minute),
		Memory: min(512<<20+64*int64(size), 6<<30),
	}
}

type request struct {
	Wasm, Outline []byte
	Dir           string
	Limits
}

type answer struct{ Error string }

const costly = "the module is too costly to compile: it needs more than %s; build it with optimisation, or split its largest functions"

func (l Limits) tooSlow() error  { return fmt.Errorf(costly, l.Time.Round(time.Millisecond)) }
func (l Limits) tooLarge() error { return fmt.Errorf(costly, fmt.Sprintf("%d MiB", l.Memory>>20)) }

// Child returns a Func that runs a program, which must call Serve.
func Child(argv []string, limitsFor func(size int) Limits) Func {
	return func(parent context.Context, wasm, outline []byte, dir string) error {
		if len(argv) == 0 {
			return errors.New("the compiler has no command")
		}
		limits := limitsFor(len(wasm))
		var stdin, stdout, stderr bytes.Buffer
		if err := gob.NewEncoder(&stdin).Encode(request{wasm, outline, dir, limits}); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeoutCause(parent, limits.Time, limits.tooSlow())
		defer cancel()
		child := exec.CommandContext(ctx, argv[0], argv[1:]...)
		child.Stdin, child.Stdout, child.Stderr = &stdin, &stdout, &stderr
		err := child.Run()

		var a answer
		said, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n")
		switch answered := gob.NewDecoder(&stdout).Decode(&a) == nil; {
		case answered && a.Error == "":
			return nil
		case answered:
			return errors.New(a.Error)
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case strings.Contains(said, "out of memory"), strings.Contains(said, "cannot allocate"):
			return limits.tooLarge()
		case err == nil:
			return fmt.Errorf("the compiler %s ended without an answer", argv[0])
		}
		return fmt.Errorf("the compiler failed: %w: %.300s", err, said)
	}
}

// Serve answers one request. The process must end when it returns: the compiler may still be running.
func Serve(stdin io.Reader, stdout io.Writer) error {
	var r request
	if err := gob.NewDecoder(stdin).Decode(&r); err != nil {
		return fmt.Errorf("reading the module to compile: %w", err)
	}
	var a answer
	if err := r.compile(); err != nil {
		a.Error = err.Error()
	}
	return gob.NewEncoder(stdout).Encode(a)
}

// compile watches the compiler, which heeds neither a context nor a budget. It watches the time too,
// in case the parent has died.
func (r request) compile() error {
	debug.SetMemoryLimit(r.Memory * 3 / 4)
	limitMemory(2 * r.Memory)
	done := make(chan error, 1)
	go func() { done <- here(withWorkers(min(runtime.GOMAXPROCS(0), 4)), r.Wasm, r.Outline, r.Dir) }()

	used := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	for tick, late := time.Tick(10*time.Millisecond), time.After(r.Time); ; {
		select {
		case err := <-done:
			return err
		case <-late:
			return r.tooSlow()
		case <-tick:
			if metrics.Read(used); int64(used[0].Value.Uint64()-used[1].Value.Uint64()) > r.Memory {
				return r.tooLarge()
			}
		}
	}
}
