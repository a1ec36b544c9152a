package worker

import (
	"log/slog"
	"time"

	"github.com/wasmworker/wasmworker/abi"
)

// record counts and logs a decision that has been carried out.
func (s *session) record(j *job, d decision) {
	level, event := slog.LevelWarn, "dead letter"
	switch {
	case d == duplicate:
		level, event = slog.LevelDebug, "duplicate skipped"
		s.count[duplicates].Add(1)
	case d.action == abi.Ack:
		level, event = slog.LevelDebug, "acknowledged"
		s.count[processed].Add(1)
	case d.action == abi.Retry:
		level, event = slog.LevelInfo, "will retry"
		s.count[requeued].Add(1)
	case d.action == abi.Drop:
		event = "dropped"
		s.count[dropped].Add(1)
	case s.config.DLQ == "":
		level, event = slog.LevelError, "dead letter dropped, because dlq is false"
		s.count[dropped].Add(1)
	default:
		s.count[deadLettered].Add(1)
		if s.config.OnDeadLetter != nil {
			s.config.OnDeadLetter(j.message.ID, clip(d.reason, maxReason), clip(d.description, maxText))
		}
	}
	if d.action == abi.DeadLetter && j.invalid != nil {
		s.count[invalid].Add(1)
	} else if d.action == abi.DeadLetter && d.reason == abi.ReasonAttemptLimit {
		s.count[attemptLimit].Add(1)
	}
	if !s.log.Enabled(s.settling, level) {
		return
	}
	attrs := append(make([]slog.Attr, 0, 8), slog.String("message_id", j.message.ID), slog.Int("attempt", j.message.Attempt))
	for _, text := range [][2]string{
		{"correlation_id", j.message.CorrelationID}, {"trace_id", j.message.TraceID},
		{"module", j.module}, {"reason", d.reason}, {"description", clip(d.description, maxText)},
	} {
		if text[1] != "" {
			attrs = append(attrs, slog.String(text[0], text[1]))
		}
	}
	if d.action == abi.Retry {
		attrs = append(attrs, slog.String("delay", d.delay.String()))
	}
	// The logger would walk the stack for a source line, which is the same for all of these.
	line := slog.NewRecord(time.Now(), level, event, 0)
	line.AddAttrs(attrs...)
	_ = s.log.Handler().Handle(s.settling, line) // as the logger does
}
