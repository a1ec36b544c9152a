// Package snapshot holds an instance's linear memory, and returns it to an earlier state.
//
// On Linux an image is a file in memory that each instance maps privately, and the kernel's page
// table says which pages an instance has written. Elsewhere, and for tiny memories, a reset goes over
// every page.
package snapshot

import (
	"bytes"
	"fmt"
	"os"
)

var (
	pageSize = os.Getpagesize()
	zeroPage = make([]byte, pageSize)
)

const (
	// MaxCopied is the size up to which going over the whole memory is quicker than asking the kernel.
	MaxCopied = 128 << 10
	// More than this is given back to the system after a message, not kept warm for the next.
	maxKept = 16 << 20
	// The same for what an untracked memory has grown by, all of which has to be cleared to be kept.
	maxCleared = 2 << 20
	// Faulting a page back in costs about as much as looking at this many.
	faultCost = 64
)

// Memory is a linear memory that never moves. All of it beyond its size is zero.
type Memory struct {
	all   []byte // reserved up to the limit
	size  int
	image *Image

	tracker
	held   int
	wasted int // pages looked at in vain since they were last dropped
}

// New reserves a memory that can grow to limit bytes. It starts empty.
func New(limit int) (*Memory, error) {
	all, err := reserve(max(limit, pageSize))
	if err != nil {
		return nil, fmt.Errorf("reserving %d bytes of memory: %w", limit, err)
	}
	return &Memory{all: all}, nil
}

// Bytes returns the memory at its present size.
func (m *Memory) Bytes() []byte { return m.all[:m.size:m.size] }

// Grow makes the memory at least size bytes long, and says whether it could.
func (m *Memory) Grow(size uint64) bool {
	if size > uint64(len(m.all)) {
		return false
	}
	if int(size) > m.size {
		if commit(m.all[m.size:size]) != nil {
			return false
		}
		m.size = int(size)
	}
	return true
}

// Held returns about how many bytes a memory that has been reset takes, beside its image.
func (m *Memory) Held() int64 { return int64(m.held) }

// Close frees the memory. Nothing may be running in it.
func (m *Memory) Close() error {
	all := m.all
	*m = Memory{}
	return release(all)
}

// Adopt gives the memory the size and contents of an image, and makes that what Reset returns to.
// The image must stay open for as long as the memory does. A memory adopts only one.
func (m *Memory) Adopt(image *Image) error {
	if m.image != nil || !m.Grow(uint64(image.size)) {
		return fmt.Errorf("the memory cannot take an image of %d bytes", image.size)
	}
	m.image = image
	if image.file == nil {
		return m.Reset()
	}
	if err := image.file.mapOver(m.all[:image.size]); err != nil {
		return err
	}
	return m.dropAll()
}

// Reset returns the memory to the size and contents of its image.
func (m *Memory) Reset() error {
	if m.image.file != nil {
		return m.resetWritten()
	}
	grown := m.all[m.image.size:m.size]
	m.size, m.held = m.image.size, max(m.held, m.image.size+min(len(grown), maxCleared))
	if len(grown) <= maxCleared {
		clear(grown)
	} else if err := discard(grown); err != nil {
		return err
	}
	if m.size <= MaxCopied {
		// Writing costs half of what comparing does, and so little need not stay untouched.
		clear(m.all[copy(m.all, m.image.data):m.size])
		return nil
	}
	for at := 0; at < m.size; at += pageSize {
		m.restore(at)
	}
	return nil
}

// resetWritten restores the pages that the process has its own copy of. Restoring keeps that copy, so
// the next message does not fault on it, but it also has to be looked at after every message from then
// on. So the copies are dropped once looking at unchanged ones has cost as much as the faults will.
func (m *Memory) resetWritten() error {
	written, known := m.written(maxKept / pageSize)
	if !known {
		return m.dropAll()
	}
	changed := 0
	m.held = len(written) * pageSize
	for _, at := range written {
		if m.restore(at) {
			changed++
		}
	}
	if m.wasted += len(written) - changed; m.wasted > faultCost*(changed+faultCost) {
		return m.dropAll()
	}
	m.size = m.image.size
	return nil
}

// dropAll lets every page fall back to the image, or to zero beyond it.
func (m *Memory) dropAll() error {
	m.size, m.wasted, m.held = m.image.size, 0, 0
	m.forget()
	return discard(m.all)
}

// restore gives a page its contents in the image, and says whether it had others.
func (m *Memory) restore(at int) bool {
	page, want := m.all[at:at+pageSize], m.image.page(at)
	if bytes.Equal(page, want) {
		return false
	}
	copy(page, want)
	return true
}
