// Package hostcall is ABI v1 as Go functions. In a module they call the host; natively they call the
// fake that a test has put in its place.
package hostcall

import "encoding/binary"

// The parts that Read knows.
const (
	Payload = iota
	ID
	CorrelationID
	TraceID
	Queue
	Attempt
	EnqueuedAt
	Deadline
	Headers
	Exchange
	RoutingKey
	ContentType
	Reply
	ReplyHeaders
)

// The verdicts.
const (
	Ack = iota + 1
	Retry
	DeadLetter
	Drop
)

// The statuses of a capability call that failed.
const (
	Denied   = -1
	Invalid  = -2
	TooLarge = -3
	Failed   = -4
)

// Calls is what a host offers.
type Calls interface {
	Read(part uint32) []byte
	Explain(reason, text string)
	Write(output []byte)
	RetryAfter(ms int64)
	HTTP(fields, body []byte) int32
	Publish(fields, body []byte) int32
	Get(key string) int32
	Set(key string, value []byte, ttlMS int64) int32
	Add(key string, value []byte, ttlMS int64) int32
	Delete(key string) int32
}

// Handler is the registered handler. It returns a verdict.
var Handler func(payload []byte) int32

// AppendField appends a name and its value to a field list.
func AppendField(list []byte, name, value string) []byte {
	list = append(binary.LittleEndian.AppendUint32(list, uint32(len(name))), name...)
	return append(binary.LittleEndian.AppendUint32(list, uint32(len(value))), value...)
}

// AppendFields appends every value of every name to a field list.
func AppendFields(list []byte, fields map[string][]string) []byte {
	for name, values := range fields {
		for _, value := range values {
			list = AppendField(list, name, value)
		}
	}
	return list
}

// ParseFields reads a field list, as far as it is whole.
func ParseFields(list []byte) map[string][]string {
	fields := map[string][]string{}
	for {
		var pair [2]string
		for i := range pair {
			if len(list) < 4 || uint64(binary.LittleEndian.Uint32(list)) > uint64(len(list)-4) {
				return fields
			}
			end := 4 + int(binary.LittleEndian.Uint32(list))
			pair[i], list = string(list[4:end]), list[end:]
		}
		fields[pair[0]] = append(fields[pair[0]], pair[1])
	}
}
