package admin

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/deadletter"
	"github.com/wasmworker/wasmworker/internal/service"
)

// Selection picks the dead letters of a worker that meet all of its conditions.
type Selection struct {
	WorkerRef
	IDs    []string `json:"id,omitempty"`
	Reason string   `json:"reason,omitempty"`
	Module string   `json:"module,omitempty" jsonschema:"a digest or its start"`
	Match  string   `json:"match,omitempty" jsonschema:"text to find in the letter"`
	Group  string   `json:"group,omitempty" jsonschema:"the key of a group of the summary"`
	Since  string   `json:"since,omitempty" jsonschema:"a time (RFC 3339, or in UTC without a zone), a date, or a duration ago such as 2h"`
	Until  string   `json:"until,omitempty" jsonschema:"like since"`
	After  string   `json:"after,omitempty" jsonschema:"the cursor of the last letter of the page before"`
	Limit  uint32   `json:"limit,omitempty" jsonschema:"the oldest so many"`
	All    bool     `json:"all,omitempty" jsonschema:"a replay or a discard needs this or another condition"`
}

// Selects reports whether anything has been chosen, even if it is all.
func (s *Selection) Selects() bool {
	return s.All || s.Limit > 0 || len(s.IDs) > 0 || s.Reason+s.Module+s.Match+s.Group+s.Since+s.Until != ""
}

func parseTime(name, text string) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, strings.Replace(strings.ToUpper(text), " ", "T", 1)); err == nil || text == "" {
			return t, nil
		}
	}
	ago, err := config.ParseDuration(text)
	if err != nil {
		return time.Time{}, service.BadInput("%s: %.40q is not a time; write it like 2h, 2027-01-31 or 2027-01-31T09:30:00Z", name, text)
	}
	return time.Now().Add(-ago), nil
}

// letters runs work on a worker's dead letters. A worker that has never run has none.
func (c *call) letters(in *Selection, work func(deadletter.Queue, deadletter.Selector, *config.Worker) error) error {
	u, unknown := c.unit(in.Worker)
	w := config.Worker{Queue: in.Worker, DLQ: config.DLQ(in.Worker + ".dlq")} // as `run MODULE --queue Q` names them
	switch {
	case unknown == nil:
		w = u.Settings
	case c.tenant != nil:
		return unknown
	}
	if w.DLQ == config.NoDLQ {
		return service.BadInput("%s has dlq: false, so its dead letters are not kept", in.Worker)
	}
	selector := deadletter.Selector{IDs: in.IDs, Reason: in.Reason, Module: in.Module, Match: in.Match, Group: in.Group, After: in.After, Limit: int(in.Limit)}
	var sinceErr, untilErr error
	selector.Since, sinceErr = parseTime("since", in.Since)
	if selector.Until, untilErr = parseTime("until", in.Until); sinceErr != nil || untilErr != nil {
		return cmp.Or(sinceErr, untilErr)
	}
	if _, err := c.service.Broker.Queue(c, string(w.DLQ)); errors.Is(err, broker.ErrNotFound) {
		return unknown
	}
	queue := deadletter.Queue{Broker: c.service.Broker, Name: string(w.DLQ), Source: w.Queue, Owned: c.service.Serving(string(w.DLQ)) == nil}
	queue.Strict = c.tenant != nil && !u.Submitted && string(w.DLQ) != w.Queue+".dlq" // the operator may have shared it
	if _, err := os.Stat(string(c.service.Config().DataDir)); err == nil {            // the system's folder may be in memory
		queue.TempDir, _ = service.DataFolder(c.service.Config(), "tmp")
	}
	return work(queue, selector, &w)
}

const lettersPath = "/workers/{worker}/dead-letters"

// ListLetters is `dlq list` and `dlq show`.
var ListLetters = many(route{id: "listDeadLetters", method: http.MethodGet, path: lettersPath, summary: "List dead letters, oldest first, and leave them where they are"},
	func(c *call, in Selection, emit func(*deadletter.Letter) error) error {
		return c.letters(&in, func(q deadletter.Queue, s deadletter.Selector, _ *config.Worker) error { return q.List(c, s, emit) })
	})

// SummariseLetters is `dlq summary`.
var SummariseLetters = many(route{id: "summariseDeadLetters", method: http.MethodGet, path: lettersPath + "/summary", summary: "Group dead letters by reason, description and module, largest group first"},
	func(c *call, in Selection, emit func(deadletter.Group) error) error {
		return c.letters(&in, func(q deadletter.Queue, s deadletter.Selector, _ *config.Worker) error {
			groups, err := q.Summary(c, s)
			return emitAll(groups, err, emit)
		})
	})

// Removal takes dead letters out of their queue.
type Removal struct {
	Selection
	DryRun bool `json:"dry_run,omitempty" jsonschema:"only count"`
}

// Replay sends dead letters back.
type Replay struct {
	Removal
	Rate         string  `json:"rate,omitempty" jsonschema:"such as 20/s"`
	Body         *string `json:"body,omitempty" jsonschema:"a mended body, for exactly one id"`
	BodyEncoding string  `json:"body_encoding,omitempty" jsonschema:"string (default) or base64"`
}

// Progress is how far a replay or a discard has come. The last one is its result.
type Progress struct {
	Done     int  `json:"done"`
	Total    int  `json:"total"`
	Finished bool `json:"finished"`
}

// remove runs a replay or a discard, and tells of its progress ten times a second at most.
func (c *call) remove(in *Removal, emit func(Progress) error, work func(deadletter.Queue, deadletter.Selector, *config.Worker, func(int, int)) (int, error)) error {
	if !in.Selects() {
		return service.BadInput("say which dead letters: all, or some by id, reason, module, match, since, until or limit")
	}
	var count int
	var told time.Time
	err := c.letters(&in.Selection, func(q deadletter.Queue, s deadletter.Selector, w *config.Worker) (err error) {
		count, err = work(q, s, w, func(done, total int) {
			if time.Since(told) > 100*time.Millisecond {
				told = time.Now()
				_ = emit(Progress{Done: done, Total: total}) // a client that has gone ends the context
				c.flush()
			}
		})
		return err
	})
	if c.note("count", count, "dry_run", in.DryRun); err != nil && count > 0 {
		if errors.Is(err, deadletter.ErrElsewhere) { // all the rest was done, or counted
			_ = emit(Progress{Done: count, Total: count})
		}
		return fmt.Errorf("after %d: %w", count, err)
	} else if err != nil {
		return err
	}
	return emit(Progress{Done: count, Total: count, Finished: true})
}

// ReplayLetters is `dlq replay`.
var ReplayLetters = many(route{id: "replayDeadLetters", method: http.MethodPost, path: lettersPath + "/replay", summary: "Send dead letters back to the worker's queue, with their counts reset"},
	func(c *call, in Replay, emit func(Progress) error) error {
		if _, err := strconv.ParseFloat(in.Rate, 64); err == nil {
			in.Rate += "/s"
		}
		rate, err := config.ParseRate(cmp.Or(in.Rate, "0"))
		if err != nil {
			return service.BadInput("rate: %w", err)
		}
		options := deadletter.ReplayOptions{DryRun: in.DryRun, Rate: float64(rate)}
		if in.Body != nil {
			if options.Body = append([]byte{}, *in.Body...); in.BodyEncoding == "base64" {
				if options.Body, err = base64.StdEncoding.DecodeString(*in.Body); err != nil {
					return service.BadInput("body: %w", err)
				}
			}
			if err := c.checkSize(len(options.Body)); err != nil {
				return err
			}
		}
		return c.remove(&in.Removal, emit, func(q deadletter.Queue, s deadletter.Selector, w *config.Worker, progress func(int, int)) (int, error) {
			options.Bytes, options.Progress = w.Payload == "bytes", progress
			return q.Replay(c, s, options)
		})
	})

// DiscardLetters is `dlq discard`.
var DiscardLetters = many(route{id: "discardDeadLetters", method: http.MethodPost, path: lettersPath + "/discard", summary: "Remove dead letters for good"},
	func(c *call, in Removal, emit func(Progress) error) error {
		return c.remove(&in, emit, func(q deadletter.Queue, s deadletter.Selector, _ *config.Worker, progress func(int, int)) (int, error) {
			return q.Discard(c, s, deadletter.DiscardOptions{DryRun: in.DryRun, Progress: progress})
		})
	})
