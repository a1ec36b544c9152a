// Package wasi is WASI preview 1 for an instance that is reset after each message.
//
// All of its state is plain data that can be saved and restored, no call does more than a bounded
// amount of work without asking the [Process] whether it may go on, and files can only be read.
package wasi

import (
	"encoding/binary"
	"slices"
	"time"
)

// ModuleName is what the functions are imported from.
const ModuleName = "wasi_snapshot_preview1"

// Chunk is the most bytes that are handled between two calls of [Process.Check].
const Chunk = 128 << 10

// Process is the instance that a System serves. Any method may end the call by panicking.
type Process interface {
	// Bytes returns a part of the memory, and ends the call if it is not all there.
	Bytes(offset, length uint64) []byte
	// Check ends the call if its time is up.
	Check()
	Sleep(time.Duration)
	// Write takes bytes for standard output (1) or standard error (2).
	Write(stream int, p []byte)
	Exit(status uint32)
	// Environ returns NAME=value pairs.
	Environ() []string
}

// System is what one instance sees of the world.
type System struct {
	Stdin []byte // what is left of it
	Drew  bool   // random_get has been called

	process     Process
	args        []string
	descriptors []descriptor
	listing     listing
	touched     bool          // the descriptors differ from the last state saved or restored
	uptime      time.Duration // the monotonic clock when it stood still
	resumed     time.Time     // when it went on; zero until it is first read
}

// New returns a system with standard streams and the mounts open.
func New(process Process, args []string, mounts []*Mount) *System {
	// Some runtimes take a monotonic time of zero for a broken clock.
	s := &System{process: process, args: args, uptime: time.Second}
	s.descriptors = []descriptor{{kind: stdin}, {kind: stdout}, {kind: stderr}}
	for _, m := range mounts {
		s.descriptors = append(s.descriptors, descriptor{kind: directory, mount: m, path: ".", preopened: true})
	}
	return s
}

// State is a System at one moment. It owns the files that were open, which systems read side by side.
type State struct {
	descriptors []descriptor
	uptime      time.Duration
}

// Save returns the present state.
func (s *System) Save() State {
	for i := range s.descriptors {
		s.descriptors[i].owned = false
	}
	s.touched = true
	return State{slices.Clone(s.descriptors), s.monotonic()}
}

// Adopt goes to a state that another system saved.
func (s *System) Adopt(state State) {
	s.touched = true
	s.Restore(state)
}

// Restore goes back to the state that was last saved or adopted. The monotonic clock goes back too,
// or the timers that a runtime set while it initialised would be overdue in every message.
func (s *System) Restore(state State) {
	if s.touched {
		s.Close()
		s.descriptors, s.touched = append(s.descriptors, state.descriptors...), false
	}
	s.Stdin, s.Drew, s.uptime, s.resumed = nil, false, state.uptime, time.Time{}
}

// Close closes the files that no State owns.
func (s *System) Close() {
	for i := range s.descriptors {
		s.descriptors[i].close()
	}
	s.descriptors, s.listing = s.descriptors[:0], listing{}
}

// Close closes the files that the state owns.
func (s State) Close() {
	for _, d := range s.descriptors {
		d.owned = true
		d.close()
	}
}

func (s *System) put32(at uint64, n uint32) { binary.LittleEndian.PutUint32(s.process.Bytes(at, 4), n) }
func (s *System) put64(at, n uint64)        { binary.LittleEndian.PutUint64(s.process.Bytes(at, 8), n) }

// inChunks hands b to use a piece at a time, for as long as use returns true.
func (s *System) inChunks(b []byte, use func(piece []byte) bool) bool {
	for ; len(b) > Chunk; b = b[Chunk:] {
		if !use(b[:Chunk]) {
			return false
		}
		s.process.Check()
	}
	return use(b)
}
