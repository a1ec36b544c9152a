package deadletter

import (
	"bufio"
	"bytes"
	"container/heap"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
)

// sortBudget is how many bytes of letters are sorted in memory.
const sortBudget = 2 << 20

// A sorter puts records in the order of their keys, and keeps the first limit of them if that is not 0.
// What outgrows the budget goes to a temporary file in sorted runs, which are merged at the end.
type sorter struct {
	dir           string
	limit, budget int

	held []record
	size int  // of held
	last *key // limit records are known to come no later than this

	file *os.File
	runs runs
	end  int64 // of the file
}

type record struct {
	key
	data []byte
}

func (r record) size() int { return 64 + len(r.id) + cap(r.data) }

// isPast reports whether a record of that time can no longer be among the first.
func (s *sorter) isPast(at int64) bool { return s.last != nil && at > s.last.at }

func (s *sorter) add(k key, data []byte) error {
	if s.last != nil && k.compare(*s.last) >= 0 {
		return nil
	}
	r := record{k, data}
	s.held, s.size = append(s.held, r), s.size+r.size()
	if s.size > s.budget || s.limit > 0 && len(s.held)/2 >= s.limit {
		s.trim()
		if s.size > s.budget/2 {
			return fileError(s.spill())
		}
	}
	return nil
}

func (s *sorter) trim() {
	slices.SortFunc(s.held, func(a, b record) int { return a.compare(b.key) })
	if s.limit == 0 || len(s.held) < s.limit {
		return
	}
	for _, r := range s.held[s.limit:] {
		s.size -= r.size()
	}
	s.held = slices.Delete(s.held, s.limit, len(s.held))
	s.last = new(s.held[s.limit-1].key)
}

// spill writes what is held, which is sorted, as one run. A record is two lengths, its key and its data.
func (s *sorter) spill() (err error) {
	if s.file == nil {
		if s.dir != "" {
			_ = os.MkdirAll(s.dir, 0o700) // CreateTemp says what is wrong
		}
		if s.file, err = os.CreateTemp(s.dir, "dead-letters-"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // so that a kill leaves no payloads behind; Windows refuses
	}
	w, start := bufio.NewWriterSize(s.file, 64<<10), s.end
	head := make([]byte, 8, 8+cursorHead+maxKeyID)
	for _, r := range s.held {
		head = cursor{key: r.key}.append(head[:8])
		binary.BigEndian.PutUint32(head, uint32(len(head)-8))
		binary.BigEndian.PutUint32(head[4:], uint32(len(r.data)))
		_, _ = w.Write(head) // Flush returns the error
		_, _ = w.Write(r.data)
		s.end += int64(len(head) + len(r.data))
	}
	s.runs = append(s.runs, &run{Reader: bufio.NewReader(io.NewSectionReader(s.file, start, s.end-start)), left: len(s.held)})
	s.held, s.size = slices.Delete(s.held, 0, len(s.held)), 0
	return w.Flush()
}

// each shows visit the records in order. Their data is good only during the call.
func (s *sorter) each(visit func(key, []byte) error) error {
	if s.trim(); s.file != nil {
		return s.merge(visit)
	}
	for _, r := range s.held {
		if err := visit(r.key, r.data); err != nil {
			return err
		}
	}
	return nil
}

func (s *sorter) merge(visit func(key, []byte) error) error {
	if len(s.held) > 0 {
		if err := s.spill(); err != nil {
			return fileError(err)
		}
	}
	for _, r := range s.runs {
		if err := r.advance(); err != nil {
			return fileError(err)
		}
	}
	heap.Init(&s.runs)
	var data []byte
	for n := 0; len(s.runs) > 0 && (s.limit == 0 || n < s.limit); n++ {
		r := s.runs[0]
		data = slices.Grow(data[:0], r.size)[:r.size]
		if _, err := io.ReadFull(r, data); err != nil {
			return fileError(err)
		}
		if err := visit(r.next, data); err != nil {
			return err
		}
		if r.left == 0 {
			heap.Pop(&s.runs)
		} else if err := r.advance(); err != nil {
			return fileError(err)
		} else {
			heap.Fix(&s.runs, 0)
		}
	}
	return nil
}

func (s *sorter) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}

func fileError(err error) error {
	if err != nil {
		return fmt.Errorf("sorting dead letters in a temporary file: %w", err)
	}
	return nil
}

// A run has only the key of its next record in memory, since the data may be large.
type run struct {
	*bufio.Reader
	left int
	next key
	size int // of the next data
}

func (r *run) advance() error {
	var b [cursorHead + maxKeyID]byte
	if _, err := io.ReadFull(r, b[:8]); err != nil {
		return err
	}
	r.left--
	r.size = int(binary.BigEndian.Uint32(b[4:]))
	k := b[:binary.BigEndian.Uint32(b[:])]
	_, err := io.ReadFull(r, k)
	r.next = readCursor(k).key
	return err
}

type runs []*run

func (h runs) Len() int           { return len(h) }
func (h runs) Less(i, j int) bool { return h[i].next.compare(h[j].next) < 0 }
func (h runs) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *runs) Push(r any)        { *h = append(*h, r.(*run)) }

func (h *runs) Pop() any {
	r := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return r
}

// packLetter writes a line of JSON and then the payload, which JSON could make six times as long.
func packLetter(s *sighting) ([]byte, error) {
	letter := s.letter()
	payload := letter.Payload
	letter.Payload = ""
	line, err := json.Marshal(letter)
	return append(append(slices.Grow(line, 1+len(payload)), '\n'), payload...), err
}

func unpackLetter(packed []byte) (*Letter, error) {
	line, payload, _ := bytes.Cut(packed, []byte("\n"))
	letter := new(Letter)
	err := decodeLetter(line, letter)
	letter.Payload = string(payload)
	return letter, err
}
