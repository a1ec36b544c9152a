package deadletter

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/worker"
)

// Selector picks the letters that meet all of its conditions. The zero Selector picks all.
type Selector struct {
	IDs    []string
	Reason string // in any letter case
	Module string // a digest or its start, with or without "sha256:"
	// Match is text, in any letter case, in the ids, reason, description, body or producer's headers.
	Match string
	Group string // a [Group.Key]
	// Since and Until bound the time of failure, and include their ends. A letter that does not say when
	// it failed meets neither.
	Since, Until time.Time
	Limit        int    // the first so many in List's order; 0 is all
	After        string // a [Letter.Cursor]
}

// ErrBadRequest marks a selector or an option that cannot be right. Nothing has been changed.
var ErrBadRequest = errors.New("bad request")

type requestError struct{ error }

func (requestError) Is(target error) bool { return target == ErrBadRequest }

func badRequest(format string, args ...any) error { return requestError{fmt.Errorf(format, args...)} }

// A filter is a checked Selector, but for its limit.
type filter struct {
	Selector
	source string
	strict bool
	ids    map[string]bool
	match  []byte
	detail detail
	after  cursor
}

func (q Queue) filter(s Selector) (f *filter, err error) {
	f = &filter{Selector: s, source: q.Source, strict: q.Strict, ids: map[string]bool{}, match: bytes.ToLower([]byte(s.Match))}
	for _, id := range s.IDs {
		f.ids[id] = true
	}
	f.Module = bareDigest(s.Module)
	switch {
	case s.Limit < 0:
		return nil, badRequest("limit: %d is negative", s.Limit)
	case s.Module != "" && f.Module == "":
		return nil, badRequest("module: %q has no digest; write at least its first digits", s.Module)
	case !s.Until.IsZero() && s.Until.Before(s.Since):
		return nil, badRequest("until (%s) is before since (%s)", s.Until.Format(time.RFC3339), s.Since.Format(time.RFC3339))
	}
	if s.Group != "" {
		f.detail, err = parseGroupKey(s.Group)
	}
	if s.After != "" && err == nil {
		f.after, err = parseCursor(s.After)
	}
	return f, err
}

func bareDigest(digest string) string { return strings.TrimPrefix(strings.ToLower(digest), "sha256:") }

// picksAll reports whether the Selector has no condition and no limit.
func (s *Selector) picksAll() bool {
	return len(s.IDs) == 0 && s.Reason+s.Module+s.Match+s.Group+s.After == "" && s.Since.IsZero() && s.Until.IsZero() && s.Limit == 0
}

// picks tries the cheap conditions first.
func (f *filter) picks(s *sighting) bool {
	from := header(&s.Message, worker.HeaderQueue) // workers may share a dead-letter queue
	return (from == "" && !f.strict || from == f.source) &&
		(f.Reason == "" || strings.EqualFold(f.Reason, s.reason)) &&
		(f.Module == "" || strings.HasPrefix(bareDigest(s.module), f.Module)) &&
		(f.Since.IsZero() || !s.at.IsZero() && !s.at.Before(f.Since)) &&
		(f.Until.IsZero() || !s.at.IsZero() && !s.at.After(f.Until)) &&
		(f.Group == "" || f.Group == causeOf(&s.failure).at(f.detail).key(f.detail)) &&
		(len(f.ids) == 0 || f.ids[s.id()]) &&
		(f.Match == "" || f.finds(s))
}

// finds leaves out the digest, the time and the stack, in which any short number would be found.
func (f *filter) finds(s *sighting) bool {
	in := func(text []byte) bool { return bytes.Contains(bytes.ToLower(text), f.match) }
	if in([]byte(s.description)) || in([]byte(s.reason)) || in([]byte(s.CorrelationID)) || in(s.Body) || in([]byte(s.id())) {
		return true
	}
	for name, value := range s.Headers {
		if !tellsFailure(name) && in([]byte(broker.HeaderText(value))) {
			return true
		}
	}
	return false
}

// pastCursor returns a test, good for one look, of whether a letter comes after the cursor.
func (f *filter) pastCursor() func(*sighting) bool {
	var copies uint32
	return func(s *sighting) bool {
		if f.After == "" {
			return true
		}
		order := s.key().compare(f.after.key)
		if order == 0 {
			copies++
			return copies > f.after.n
		}
		return order > 0
	}
}
