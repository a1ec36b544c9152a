package deadletter

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/envelope"
	"github.com/wasmworker/wasmworker/worker"
)

// ReasonUnknown is the reason of a letter whose writer gave none.
const ReasonUnknown = "Unknown"

// A failure is what a letter's headers say of its end.
type failure struct {
	reason, description string
	module, stack       string
	queue               string
	attempts            int
	at                  time.Time
}

// readFailure asks each kind of writer in turn. The broker is last: x-death is often left from an
// earlier trip through a delay queue.
func readFailure(m *broker.Message) failure {
	for _, read := range [...]func(*broker.Message) failure{fromWorker, fromMassTransit, fromNServiceBus, fromRabbitMQ} {
		if f := read(m); f != (failure{}) {
			f.reason, f.at = strings.ToValidUTF8(cmp.Or(f.reason, ReasonUnknown), "\ufffd"), printable(f.at)
			return f
		}
	}
	return failure{reason: ReasonUnknown}
}

// tellsFailure reports whether a header was added when its message became a dead letter.
func tellsFailure(name string) bool {
	switch name {
	case worker.HeaderReason, worker.HeaderDescription, worker.HeaderQueue, worker.HeaderAttempts,
		worker.HeaderModule, worker.HeaderFailedAt, worker.HeaderStack,
		"x-death", "MT-Reason", "NServiceBus.FailedQ", "NServiceBus.TimeOfFailure":
		return true
	}
	for _, prefix := range [...]string{"x-first-death-", "x-last-death-", "MT-Fault-", "NServiceBus.ExceptionInfo."} {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}

// header is exact about letter case, as the writers and tellsFailure are.
func header(m *broker.Message, name string) string { return broker.HeaderText(m.Headers[name]) }

func rfc3339(text string) time.Time {
	t, _ := time.Parse(time.RFC3339, text) // zero if it cannot be read
	return t
}

func fromWorker(m *broker.Message) failure {
	return failure{
		reason: header(m, worker.HeaderReason), description: header(m, worker.HeaderDescription),
		module: header(m, worker.HeaderModule), stack: header(m, worker.HeaderStack), queue: header(m, worker.HeaderQueue),
		attempts: envelope.Count(header(m, worker.HeaderAttempts)), at: rfc3339(header(m, worker.HeaderFailedAt)),
	}
}

func fromMassTransit(m *broker.Message) failure {
	f := failure{reason: cmp.Or(header(m, "MT-Fault-ExceptionType"), header(m, "MT-Reason"))}
	if f.reason == "" {
		return f
	}
	f.description, f.stack = header(m, "MT-Fault-Message"), header(m, "MT-Fault-StackTrace")
	f.attempts, f.at = 1+envelope.Count(header(m, "MT-Fault-RetryCount")), rfc3339(header(m, "MT-Fault-Timestamp"))
	address, _, _ := strings.Cut(header(m, "MT-Fault-InputAddress"), "?") // rabbitmq://host/vhost/queue?options
	f.queue = address[strings.LastIndexByte(address, '/')+1:]
	return f
}

func fromNServiceBus(m *broker.Message) failure {
	const exception = "NServiceBus.ExceptionInfo."
	f := failure{
		reason: header(m, exception+"ExceptionType"), description: header(m, exception+"Message"),
		stack: header(m, exception+"StackTrace"), queue: header(m, "NServiceBus.FailedQ"),
	}
	// It writes 2027-01-01 09:30:00:123456 Z, with a colon before the fraction.
	if at := header(m, "NServiceBus.TimeOfFailure"); len(at) > 20 {
		f.at, _ = time.Parse("2006-01-02 15:04:05.000000 Z", at[:19]+"."+at[20:])
	}
	return f
}

var deathCauses = map[string]string{
	"rejected":       "a consumer rejected it",
	"expired":        "its time to live ran out",
	"maxlen":         "the queue was full",
	"delivery_limit": "it reached the delivery limit",
}

// fromRabbitMQ reads the first entry of x-death, which is the latest.
func fromRabbitMQ(m *broker.Message) failure {
	deaths, _ := m.Headers["x-death"].([]any)
	if len(deaths) == 0 {
		return failure{reason: header(m, "x-first-death-reason"), queue: header(m, "x-first-death-queue")}
	}
	table, _ := broker.Table(deaths[0])
	death := &broker.Message{Headers: table}
	f := failure{
		reason: header(death, "reason"), queue: header(death, "queue"),
		attempts: envelope.Count(header(death, "count")), at: rfc3339(header(death, "time")),
	}
	if cause := deathCauses[f.reason]; cause != "" {
		f.description = fmt.Sprintf("RabbitMQ took it from %q: %s", f.queue, cause)
	}
	return f
}
