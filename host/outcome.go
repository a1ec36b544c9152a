package host

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/host/internal/rewrite"
)

// A hostError is a failure of a call that is no fault of the handler's.
type hostError struct{ error }

func exitVerdict(status uint32) (abi.Verdict, bool) {
	switch status {
	case abi.ExitAck:
		return abi.Ack, true
	case abi.ExitRetry:
		return abi.Retry, true
	case abi.ExitDeadLetter:
		return abi.DeadLetter, true
	}
	return abi.Crash, false
}

// outcome makes the result of a run that has ended, given the error of its last call.
func (in *instance) outcome(err error) (abi.Result, error) {
	result := abi.Result{Module: in.module.code.digest, CPU: in.cpu, Blocked: in.blocked, Memory: int64(len(in.memory.Bytes()))}
	switch {
	case err != nil && !in.exited:
		return in.crashed(result, in.causeOf(err), err)
	case in.module.code.command:
		result.Verdict, _ = exitVerdict(in.status)
		result.Description = in.account()
	case in.status >= uint32(abi.Ack) && in.status <= uint32(abi.Drop):
		result.Verdict, result.Description = abi.Verdict(in.status), in.description
	default:
		cause := fmt.Sprintf("it returned %d, which is not a verdict", int32(in.status))
		return in.crashed(result, stop{reason: abi.ReasonTrap, cause: cause}, nil)
	}
	result.Reason = in.reason
	switch result.Verdict {
	case abi.Ack:
		result.Output, result.Published = in.output.last, in.published
	case abi.Retry:
		result.RetryAfter = in.delay
	case abi.DeadLetter:
		result.Reason = cmp.Or(result.Reason, abi.ReasonRejected)
	}
	return result, nil
}

// account returns the handler's own words on how it ended.
func (in *instance) account() string {
	if in.description == "" && in.console != nil {
		return in.console.excerpt(in.module.secrets)
	}
	return in.description
}

func (in *instance) causeOf(err error) stop {
	if in.stopped != nil {
		return *in.stopped
	}
	if failure, ok := errors.AsType[hostError](err); ok {
		return stop{err: failure.error}
	}
	said, _, _ := strings.Cut(err.Error(), "\n")
	trap, trapped := strings.CutPrefix(said, "wasm error: ")
	_, bug := errors.AsType[runtime.Error](err)
	switch {
	case said == "stack overflow":
		return stop{reason: abi.ReasonStackOverflow, cause: "calls are nested too deeply"}
	case trapped && !bug:
		return stop{reason: abi.ReasonTrap, cause: "it trapped: " + trap}
	}
	in.flags.Set(rewrite.FlagChanged) // Nothing is known of its state, so it must not be used again.
	return stop{err: fmt.Errorf("the host failed while it ran the handler: %w", err)}
}

func (in *instance) crashed(result abi.Result, why stop, err error) (abi.Result, error) {
	if why.err != nil {
		return abi.Result{}, why.err
	}
	// A guest learns of a refusal as it would on any machine, and then gives up in a way of its own.
	if (why.reason == abi.ReasonTrap || why.reason == abi.ReasonExit) && in.flagged(rewrite.FlagRefused) {
		why.reason = abi.ReasonMemoryLimit
		why.cause = fmt.Sprintf("it was refused more memory or table entries (the memory limit is %s), and then %s",
			formatBytes(in.module.memory), why.cause)
	}
	result.Verdict, result.Reason, result.Description = abi.Crash, why.reason, why.cause
	if account := in.account(); account != "" {
		result.Description = account + "\n" + why.cause
	}
	if err != nil {
		result.Stack = in.stackOf(err)
	}
	return result, nil
}

// stackOf names the frames that wazero lists in an error, each as "\t.$INDEX(TYPES)".
func (in *instance) stackOf(err error) string {
	var frames []uint32
	for line := range strings.Lines(err.Error()) {
		if frame, ok := strings.CutPrefix(line, "\t.$"); ok {
			digits, _, _ := strings.Cut(frame, "(")
			if index, err := strconv.ParseUint(digits, 10, 32); err == nil {
				frames = append(frames, uint32(index))
			}
		}
	}
	names := in.module.code.names.Of(frames)
	for i, name := range names {
		names[i] = oneLine(in.module.secrets.head([]byte(name), len(name)))
	}
	return strings.Join(names, "\n")
}
