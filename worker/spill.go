package worker

import (
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/wasmworker/wasmworker/internal/envelope"
)

// A spill bounds the memory of an ordered worker, whose window is counted in messages of any size.
// Past a budget, waiting bodies go to temporary files. They are only a cache: the broker still has
// each message.
type spill struct {
	dir    string
	log    *slog.Logger
	budget int
	full   int64 // the size of a segment

	mu       sync.Mutex
	inMemory int
	current  *segment
	segments map[*segment]bool // nil once closed
	warn     sync.Once
}

// A segment is one file. It goes when the last body in it has been fetched.
type segment struct {
	file   *os.File
	size   int64
	bodies map[*stowed]bool
	live   int64 // their bytes
}

// stowed says where a waiting job's body is.
type stowed struct {
	segment *segment // nil if in memory
	offset  int64
	size    int
}

const (
	spillBudget = 64 << 20
	segmentSize = 64 << 20
)

func newSpill(dir string, log *slog.Logger) *spill {
	return &spill{dir: dir, log: log, budget: spillBudget, full: segmentSize, segments: map[*segment]bool{}}
}

// stow accounts for a job that is about to wait, and takes its body away if memory is short.
func (s *spill) stow(j *job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	j.place.body = stowed{size: len(j.delivery.Body)}
	if s.inMemory+j.place.body.size > s.budget && s.segments != nil {
		sealed := s.current != nil && s.current.size >= s.full
		err := s.write(j.delivery.Body, &j.place.body)
		if err == nil {
			if sealed {
				s.compact()
			}
			j.delivery.Body, j.message.Payload, j.envelope = nil, nil, envelope.Envelope{}
			return
		}
		s.warn.Do(func() { s.log.Warn("cannot put waiting messages on disk; keeping them in memory", "error", err) })
	}
	s.inMemory += j.place.body.size
}

func (s *spill) write(body []byte, at *stowed) error {
	if s.current == nil || s.current.size >= s.full {
		file, err := os.CreateTemp(s.dir, "waiting-")
		if err != nil {
			return err
		}
		_ = os.Remove(file.Name()) // so that a killed host leaves nothing; Windows refuses until it is closed
		s.current = &segment{file: file, bodies: map[*stowed]bool{}}
		s.segments[s.current] = true
	}
	if _, err := s.current.file.WriteAt(body, s.current.size); err != nil {
		return err
	}
	at.segment, at.offset = s.current, s.current.size
	s.current.size += int64(len(body))
	s.current.bodies[at] = true
	s.current.live += int64(len(body))
	return nil
}

// compact empties the segments that are mostly gone. Otherwise a few bodies of a stuck key would each keep
// a whole one. What cannot be moved stays where it is.
func (s *spill) compact() {
	for _, old := range slices.Collect(maps.Keys(s.segments)) {
		if old == s.current || old.live > old.size/8 {
			continue
		}
		for at := range old.bodies {
			body := make([]byte, at.size)
			if _, err := old.file.ReadAt(body, at.offset); err != nil || s.write(body, at) != nil {
				return
			}
			s.leave(old, at)
		}
	}
}

func (s *spill) leave(old *segment, at *stowed) {
	delete(old.bodies, at)
	if old.live -= int64(at.size); len(old.bodies) == 0 {
		s.remove(old)
	}
}

// fetch undoes stow.
func (s *spill) fetch(j *job, bytes bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := &j.place.body
	if at.segment == nil {
		s.inMemory -= at.size
		return nil
	}
	j.delivery.Body = make([]byte, at.size)
	if _, err := at.segment.file.ReadAt(j.delivery.Body, at.offset); err != nil {
		return err
	}
	s.leave(at.segment, at)
	j.open(bytes)
	j.message.Payload = j.envelope.Payload
	return nil
}

func (s *spill) remove(old *segment) {
	_ = old.file.Close()
	_ = os.Remove(old.file.Name())
	delete(s.segments, old)
	if s.current == old {
		s.current = nil
	}
}

func (s *spill) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for old := range s.segments {
		s.remove(old)
	}
	s.segments = nil
}
