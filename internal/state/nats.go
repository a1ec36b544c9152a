package state

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/wasmworker/wasmworker/internal/natslink"
)

// On NATS a key is a subject of one stream, by its hash, and its last message is its record.
const (
	stateStream = "wasmworker_state"
	statePrefix = "wasmworker.state."
)

type natsStore struct{ link *natslink.Link }

// A comma elsewhere is part of a password.
var nextURL = regexp.MustCompile(`,\s*((?:nats|tls)://)`)

func openNATS(ctx context.Context, url string, options Options) (*natsStore, error) {
	urls := strings.Split(nextURL.ReplaceAllString(url, "\n$1"), "\n")
	dial, err := natslink.Remote(urls, options.TLS, options.Logger)
	if err != nil {
		return nil, err
	}
	link, err := natslink.Open(ctx, dial)
	if err != nil {
		return nil, err
	}
	if err := link.Do(ctx, func(c *natslink.Conn) error { return createStream(ctx, c) }); err != nil {
		link.Close()
		return nil, err
	}
	return &natsStore{link}, nil
}

func createStream(ctx context.Context, c *natslink.Conn) error {
	err := c.CreateStream(ctx, jetstream.StreamConfig{
		Name: stateStream, Subjects: []string{statePrefix + "*"}, Storage: jetstream.FileStorage,
		AllowMsgTTL: true, AllowRollup: true,
	})
	if err != nil {
		return fmt.Errorf("stream %s: %w", stateStream, err)
	}
	return nil
}

func (s *natsStore) close() error {
	s.link.Close()
	return nil
}

// subject is the calls of one batch for one key.
type subject struct {
	name  string
	calls []*call
	// What was last read, if anything.
	seq       uint64
	record    record
	contested bool
}

// blind reports whether the outcome is the same whatever the key holds.
func (s *subject) blind() bool { return s.calls[0].verb == set }

// guessable spares a read also for a claim, which takes the key to be absent until the server objects.
func (s *subject) guessable() bool {
	first := s.calls[0]
	return s.blind() || first.verb == swap && first.old == nil && !s.contested
}

func (s *natsStore) apply(ctx context.Context, calls []*call) error {
	byKey := map[string]*subject{}
	var subjects []*subject
	for _, c := range calls {
		if byKey[c.key] == nil {
			sum := sha256.Sum256([]byte(c.key))
			byKey[c.key] = &subject{name: statePrefix + base64.RawURLEncoding.EncodeToString(sum[:18])}
			subjects = append(subjects, byKey[c.key])
		}
		byKey[c.key].calls = append(byKey[c.key].calls, c)
	}
	c, err := s.link.Acquire(ctx)
	if err != nil {
		return err
	}
	defer c.Release()
	// A conflict means that someone else's write went through, so the hosts together make progress.
	for err == nil && len(subjects) > 0 {
		subjects, err = attempt(ctx, c, subjects)
		if natslink.Code(err) == natslink.CodeStreamNotFound {
			err = errors.Join(err, createStream(ctx, c)) // for the next call
		}
	}
	return err
}

// attempt writes what each subject's calls make of it, unless it is not as they took it to be. It
// returns those that were not.
func attempt(ctx context.Context, c *natslink.Conn, subjects []*subject) (again []*subject, err error) {
	if err := read(ctx, c, slices.DeleteFunc(slices.Clone(subjects), (*subject).guessable)); err != nil {
		return nil, err
	}
	var writes []*nats.Msg
	var written []*subject
	for _, s := range subjects {
		if m := s.decide(); m != nil {
			writes, written = append(writes, m), append(written, s)
		}
	}
	answers, err := c.Ask(ctx, writes...)
	streamless := false
	for i, answer := range answers {
		if err := natslink.Decode(answer, nil); natslink.Conflict(err) {
			written[i].contested = true
			again = append(again, written[i])
		} else {
			for _, call := range written[i].calls {
				call.err = err
			}
			streamless = streamless || errors.Is(err, natslink.ErrNobody)
		}
	}
	if streamless {
		err = errors.Join(err, createStream(ctx, c)) // for the next call
	}
	return again, err
}

func read(ctx context.Context, c *natslink.Conn, subjects []*subject) error {
	// The server drops a client for which it has too much to send, and any value may be large.
	for some := range slices.Chunk(subjects, 64) {
		requests := make([]*nats.Msg, len(some))
		for i, s := range some {
			requests[i] = natslink.Request("STREAM.MSG.GET."+stateStream, map[string]string{"last_by_subj": s.name})
		}
		answers, err := c.Ask(ctx, requests...)
		if err != nil {
			return err
		}
		for i, s := range some {
			var last natslink.Stored
			if err := natslink.Decode(answers[i], &last); err != nil && natslink.Code(err) != natslink.CodeMessageNotFound {
				return err
			}
			s.seq, s.record = last.Message.Seq, last.Message.Data
		}
	}
	return nil
}

// decide plays the calls on the record that was read, and returns the write that they come to, if any.
func (s *subject) decide() *nats.Msg {
	now := time.Now()
	current := s.record.value(now)
	var last *call
	for _, c := range s.calls {
		if c.decide(current) {
			current, last = c.value, c
		}
	}
	if last == nil {
		return nil
	}
	// Unlike a limit of one message a subject, a rollup records on disk that the old value is gone.
	m := &nats.Msg{Subject: s.name, Header: nats.Header{jetstream.MsgRollup: {jetstream.MsgRollupSubject}}}
	if !s.blind() {
		m.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(s.seq, 10))
	}
	// The server expires in whole seconds, and only to free the space. An empty message is a deletion.
	if last.value == nil {
		m.Header.Set(jetstream.MsgTTLHeader, "1")
	} else if m.Data = newRecord(last.value, last.ttl, now); last.ttl > 0 {
		m.Header.Set(jetstream.MsgTTLHeader, strconv.FormatInt(int64(last.ttl/time.Second)+1, 10))
	}
	return m
}
