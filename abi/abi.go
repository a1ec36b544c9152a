// Package abi is the contract between a handler and its host: the message that goes in, the result
// that comes out, and the names and numbers of ABI v1. docs/abi.md says the same for SDK authors.
package abi

// ImportModule is the module name of every host function of ABI v1.
const ImportModule = "wasmworker_v1"

// The exports by which the host knows a module.
const (
	ExportMemory     = "memory"
	ExportHandle     = "wasmworker_handle_v1" // makes a module a reactor
	ExportReseed     = "wasmworker_reseed_v1"
	ExportInitialize = "_initialize"
	ExportStart      = "_start" // makes a module a WASI command
)

// The exit statuses by which a WASI command gives a verdict. Any other is a crash.
const (
	ExitAck        = 0
	ExitDeadLetter = 65 // EX_DATAERR
	ExitRetry      = 75 // EX_TEMPFAIL
)

// A Part is something that a reactor can ask the host function "read" for.
type Part uint32

// The parts. A number is 8 bytes, signed and little-endian; a time is such a number of milliseconds
// since 1970; a field list is described at [Field].
const (
	PartPayload       Part = 0
	PartID            Part = 1
	PartCorrelationID Part = 2
	PartTraceID       Part = 3
	PartQueue         Part = 4
	PartAttempt       Part = 5 // a number, from 1
	PartEnqueuedAt    Part = 6 // a time, 0 if unknown
	PartDeadline      Part = 7 // a time
	PartHeaders       Part = 8 // a field list
	PartExchange      Part = 9
	PartRoutingKey    Part = 10
	PartContentType   Part = 11
	PartReply         Part = 12 // the last capability call's body, value or error text
	PartReplyHeaders  Part = 13 // a field list: the headers of the last HTTP response
)

// A Level is the importance of a line given to the host function "log".
type Level uint32

// The levels.
const (
	LevelDebug Level = 0
	LevelInfo  Level = 1
	LevelWarn  Level = 2
	LevelError Level = 3
)

// The statuses of a capability call that failed. [PartReply] then holds the cause as text.
const (
	StatusDenied   int32 = -1 // the config does not grant it
	StatusInvalid  int32 = -2 // the arguments are wrong
	StatusTooLarge int32 = -3 // a stated limit of size or count
	StatusFailed   int32 = -4 // the other side failed, and a later try may work
)

// The field names that carry the arguments of "http" and "publish". Other fields are headers.
const (
	FieldMethod        = ":method"
	FieldURL           = ":url"
	FieldQueue         = ":queue"
	FieldExchange      = ":exchange"
	FieldRoutingKey    = ":routing-key"
	FieldCorrelationID = ":correlation-id"
	FieldContentType   = ":content-type"
	FieldPriority      = ":priority"
	FieldDelay         = ":delay-ms"
)
