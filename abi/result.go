package abi

import "time"

// A Verdict is what a handler says happened to a message.
type Verdict uint8

// The verdicts, with the numbers that a reactor returns. A handler does not choose Crash: the host
// finds it.
const (
	Crash      Verdict = 0
	Ack        Verdict = 1
	Retry      Verdict = 2
	DeadLetter Verdict = 3
	Drop       Verdict = 4
)

// String returns the verdict's name in config, logs and command output.
func (v Verdict) String() string {
	switch v {
	case Ack:
		return "ack"
	case Retry:
		return "retry"
	case DeadLetter:
		return "dead_letter"
	case Drop:
		return "drop"
	default:
		return "crash"
	}
}

// The reasons of a crash.
const (
	ReasonTimeout       = "Timeout"
	ReasonMemoryLimit   = "MemoryLimit"
	ReasonStackOverflow = "StackOverflow"
	ReasonOutputLimit   = "OutputLimit"
	ReasonTrap          = "Trap"
	ReasonExit          = "Exit"
)

// The reasons that the host gives a dead letter.
const (
	ReasonRejected       = "Rejected" // the handler gave none
	ReasonAttemptLimit   = "AttemptLimitReached"
	ReasonDeliveryLimit  = "DeliveryLimitReached"
	ReasonInvalidMessage = "InvalidMessage"
)

// Result is the outcome of running a handler on one message.
type Result struct {
	Verdict     Verdict
	Reason      string        // a short name to group failures by
	Description string        // the failure in words
	Stack       string        // of a crash: one function a line, innermost first
	RetryAfter  time.Duration // of a retry: the delay that the handler chose, if above zero

	// Output and Published leave the host only with an Ack.
	Output    []byte
	Published []Publication

	Module  string        // the digest of the module that ran, as sha256:HEX
	CPU     time.Duration // time spent running, without waits
	Blocked time.Duration // time spent in calls that wait, such as HTTP; not for a turn on the CPU
	Memory  int64         // bytes of linear memory when the handler ended
}
