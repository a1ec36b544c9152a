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

// answer is what the child writes: one just before it puts itself under its limits, and one when it is done.
type answer struct {
	Done  bool
	Error string
}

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

		var last answer
		limited := false
		for answers := gob.NewDecoder(&stdout); answers.Decode(&last) == nil; {
			limited = true
		}
		said, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n")
		switch {
		case last.Done && last.Error == "":
			return nil
		case last.Done:
			return errors.New(last.Error)
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err == nil:
			return fmt.Errorf("the compiler %s ended without an answer", argv[0])
		case limited && child.ProcessState.Exited() && !strings.HasPrefix(said, "panic:"):
			// Memory that the kernel refuses ends Go in many ways, from a thread that cannot start to a bare
			// SIGSEGV. So it is the other deaths that are told apart: a signal, and a fault of the compiler.
			return fmt.Errorf("%w (the compiler's last words: %.300s)", limits.tooLarge(), said)
		}
		return fmt.Errorf("the compiler failed: %w: %.300s", err, said)
	}
}

// Serve answers one request. The process must end when it returns: the compiler may still be running.
func Serve(stdin io.Reader, stdout io.Writer) error {
	return serve(stdin, stdout, request.compile)
}

func serve(stdin io.Reader, stdout io.Writer, compile func(request) error) error {
	var r request
	if err := gob.NewDecoder(stdin).Decode(&r); err != nil {
		return fmt.Errorf("reading the module to compile: %w", err)
	}
	answers := gob.NewEncoder(stdout)
	if err := answers.Encode(answer{}); err != nil {
		return err
	}
	last := answer{Done: true}
	if err := compile(r); err != nil {
		last.Error = err.Error()
	}
	return answers.Encode(last)
}

// compile watches the compiler, which heeds neither a context nor a budget. It watches the time too,
// in case the parent has died.
func (r request) compile() error {
	// Under cgo each thread's stack counts against the kernel's limit, and the collector would start one a core.
	workers := min(runtime.GOMAXPROCS(0), 4)
	runtime.GOMAXPROCS(max(workers, 2))
	debug.SetMemoryLimit(r.Memory * 3 / 4)
	limitMemory(2 * r.Memory)
	done := make(chan error, 1)
	go func() { done <- here(withWorkers(workers), r.Wasm, r.Outline, r.Dir) }()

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
