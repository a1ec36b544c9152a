package host

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/host/internal/wasi"
)

const (
	maxOutput      = 16 << 20
	maxReason      = 128
	maxDescription = 4 << 10
)

// Bytes returns a buffer in the guest's memory, and crashes the message if it is not all there.
func (in *instance) Bytes(offset, length uint64) []byte {
	memory := in.memory.Bytes()
	if offset+length > uint64(len(memory)) {
		in.crash(abi.ReasonTrap, "it gave the host %d bytes at %d, outside its memory of %d", length, offset, len(memory))
	}
	return memory[offset : offset+length : offset+length]
}

// copy is the built-in, with a look at the clock between chunks.
func (in *instance) copy(to, from []byte) {
	for len(to) > wasi.Chunk && len(from) > wasi.Chunk {
		copy(to, from[:wasi.Chunk])
		to, from = to[wasi.Chunk:], from[wasi.Chunk:]
		in.Check()
	}
	copy(to, from)
}

// clone copies a buffer out of the guest's memory. The result is never nil.
func (in *instance) clone(b []byte) []byte {
	own := make([]byte, len(b))
	in.copy(own, b)
	return own
}

var noMessage abi.Message

func (in *instance) read(a []uint64) int32 {
	to, m := in.Bytes(a[1], a[2]), in.message
	if m == nil {
		m = &noMessage
	}
	raw := func(b []byte) int32 {
		in.copy(to, b)
		return int32(len(b))
	}
	text := func(s string) int32 {
		copy(to, s)
		return int32(len(s))
	}
	number := func(n int64) int32 {
		if in.message == nil {
			return 0
		}
		var b [8]byte
		return raw(binary.LittleEndian.AppendUint64(b[:0], uint64(n)))
	}
	switch abi.Part(a[0]) {
	case abi.PartPayload:
		return raw(m.Payload)
	case abi.PartID:
		return text(m.ID)
	case abi.PartCorrelationID:
		return text(m.CorrelationID)
	case abi.PartTraceID:
		return text(m.TraceID)
	case abi.PartQueue:
		return text(m.Queue)
	case abi.PartAttempt:
		return number(int64(m.Attempt))
	case abi.PartEnqueuedAt:
		if m.EnqueuedAt.IsZero() {
			return number(0)
		}
		return number(m.EnqueuedAt.UnixMilli())
	case abi.PartDeadline:
		return number(time.Now().Add(in.deadline - now()).UnixMilli())
	case abi.PartHeaders:
		return raw(abi.AppendFields(nil, m.Headers...))
	case abi.PartExchange:
		return text(m.Exchange)
	case abi.PartRoutingKey:
		return text(m.RoutingKey)
	case abi.PartContentType:
		return text(m.ContentType)
	case abi.PartReply:
		return raw(in.reply)
	case abi.PartReplyHeaders:
		return raw(in.replyHeaders)
	}
	return -1
}

func (in *instance) explain(a []uint64) int32 {
	reason, description := in.Bytes(a[0], a[1]), in.Bytes(a[2], a[3])
	in.reason = oneLine(in.module.secrets.head(reason, maxReason))
	in.description = printable(in.module.secrets.head(description, maxDescription))
	return 0
}

func (in *instance) retryAfter(a []uint64) int32 {
	in.delay = milliseconds(max(int64(a[0]), 0))
	return 0
}

// milliseconds converts a count that is not negative, and gives the longest duration for any beyond it.
func milliseconds(n int64) time.Duration {
	return time.Duration(min(n, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
}

// Environ is WASI's. A command finds its message's metadata there.
func (in *instance) Environ() []string {
	if !in.module.code.command || in.message == nil {
		return in.module.env
	}
	if in.environ == nil {
		in.environ = environ(in.module.env, in.message)
	}
	return in.environ
}

func environ(fixed []string, m *abi.Message) []string {
	env := slices.Grow([]string(nil), 8+len(m.Headers)+len(fixed))
	taken := map[string]bool{}
	set := func(name, value string) {
		if name = "WASMWORKER_" + name; !taken[name] {
			// A NUL would end the variable, and could start another.
			taken[name], env = true, append(env, name+"="+strings.ReplaceAll(value, "\x00", "\ufffd"))
		}
	}
	set("MESSAGE_ID", m.ID)
	set("CORRELATION_ID", m.CorrelationID)
	set("TRACE_ID", m.TraceID)
	set("QUEUE", m.Queue)
	set("EXCHANGE", m.Exchange)
	set("ROUTING_KEY", m.RoutingKey)
	set("CONTENT_TYPE", m.ContentType)
	set("ATTEMPT", strconv.Itoa(m.Attempt))
	for _, h := range m.Headers {
		set("HEADER_"+strings.Map(variableRune, h.Name), h.Value)
	}
	for _, pair := range fixed {
		if name, _, _ := strings.Cut(pair, "="); !taken[name] {
			env = append(env, pair)
		}
	}
	return env
}

func variableRune(r rune) rune {
	switch {
	case r >= 'a' && r <= 'z':
		return r - 'a' + 'A'
	case r >= 'A' && r <= 'Z', r >= '0' && r <= '9':
		return r
	}
	return '_'
}
