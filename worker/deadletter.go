package worker

import (
	"strconv"
	"strings"
	"time"

	"github.com/wasmworker/wasmworker/abi"
)

// The headers of a dead letter. All are text.
const (
	HeaderReason      = "wasmworker-reason"
	HeaderDescription = "wasmworker-description"
	HeaderQueue       = "wasmworker-queue"
	HeaderAttempts    = "wasmworker-attempts"
	HeaderModule      = "wasmworker-module"
	HeaderFailedAt    = "wasmworker-failed-at" // RFC 3339
	HeaderStack       = "wasmworker-stack"     // only after a crash
)

// How much of a handler's text a dead letter keeps.
const (
	maxReason = 200
	maxText   = 8 << 10
)

// sendDeadLetter sends the bytes of the last delivery to the dead-letter queue.
func (s *session) sendDeadLetter(j *job, d decision, result *abi.Result) error {
	if s.config.DLQ == "" {
		return nil
	}
	j.stepAside()
	letter := j.copyTo(s.config.DLQ)
	// Headers that were near the broker's limit leave no room for ours. Our text gives way first,
	// then the producer's headers; the body never does.
	for _, room := range []int{maxText, maxReason} {
		s.explain(letter.Headers, j, d, result, room)
		if err := s.sender.send(s.settling, letter); !neverTaken(err) {
			return err
		}
	}
	s.log.Error("the broker refuses this dead letter with its own headers; sending it without them", "message_id", j.message.ID)
	clear(letter.Headers)
	s.explain(letter.Headers, j, d, result, maxReason)
	return s.sender.trouble.persist(s.settling, func() error { return s.sender.send(s.settling, letter) }, func(err error) {
		s.log.Error("the broker refuses this dead letter; holding the message", "message_id", j.message.ID, "error", err)
	})
}

// explain writes the headers of a dead letter, with room bytes for each of the handler's texts.
func (s *session) explain(headers map[string]any, j *job, d decision, result *abi.Result, room int) {
	headers[HeaderReason] = clip(d.reason, maxReason)
	headers[HeaderDescription] = clip(d.description, room)
	headers[HeaderQueue] = s.config.Queue
	headers[HeaderAttempts] = strconv.Itoa(j.message.Attempt)
	headers[HeaderModule] = s.module(j)
	headers[HeaderFailedAt] = time.Now().UTC().Format("2006-01-02T15:04:05.000000Z")
	if delete(headers, HeaderStack); result.Stack != "" {
		headers[HeaderStack] = clip(result.Stack, room)
	}
}

// module returns the digest of the module that ran a job, or else of the one that would have.
func (s *session) module(j *job) string {
	if j.module == "" && s.config.Module != nil {
		return s.config.Module()
	}
	return j.module
}

// clip returns valid UTF-8 of about limit bytes at most. It keeps both ends: a panic's message comes
// first, and a program's last words last.
func clip(s string, limit int) string {
	const gap = " … "
	if len(s) > limit {
		half := (limit - len(gap)) / 2
		s = s[:half] + gap + s[len(s)-half:]
	}
	return strings.ToValidUTF8(s, "?")
}
