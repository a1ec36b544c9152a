package wasmworker

import (
	"fmt"
	"runtime"
	"strings"

	"github.com/wasmworker/wasmworker/sdk/go/internal/hostcall"
)

//go:wasmexport wasmworker_handle_v1
func handle(size int32) int32 {
	defer func() {
		if cause := recover(); cause != nil {
			crash(fmt.Sprintf("panic: %v%s", cause, panicSite()))
		}
	}()
	if hostcall.Handler == nil {
		crash("no handler is registered: call wasmworker.Handle from init, because main never runs")
	}
	return hostcall.Handler(hostcall.ReadSized(hostcall.Payload, size))
}

func crash(description string) {
	hostcall.Host.Explain("", description)
	runtime.Breakpoint() // the instruction "unreachable"
}

// panicSite names the line that panicked. The host's own stack has no line numbers.
func panicSite() string {
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	for {
		frame, more := frames.Next()
		if !strings.HasPrefix(frame.Function, "runtime.") && !strings.HasPrefix(frame.Function, "internal/") {
			return fmt.Sprintf(" (in %s at %s:%d)", frame.Function, frame.File, frame.Line)
		}
		if !more {
			return ""
		}
	}
}
