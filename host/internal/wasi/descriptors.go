package wasi

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
)

const (
	// MaxOpen is how many files and folders an instance may have open, beside its mounts and streams.
	MaxOpen = 64
	// maxVectors is the most buffers in one read or write, as on Linux.
	maxVectors = 1024
)

type kind uint8

const (
	closed kind = iota
	stdin
	stdout
	stderr
	regular
	directory
)

// A descriptor keeps its own offset, so that instances can share the file.
type descriptor struct {
	kind      kind
	preopened bool
	owned     bool // file belongs to this system, not to a State
	mount     *Mount
	path      string // within the mount
	file      *os.File
	offset    int64
}

func (d *descriptor) close() {
	if d.owned && d.file != nil {
		_ = d.file.Close() // It was only read.
	}
	*d = descriptor{}
}

// descriptor returns an open descriptor, or nil.
func (s *System) descriptor(fd uint64) *descriptor {
	if fd >= uint64(len(s.descriptors)) || s.descriptors[fd].kind == closed {
		return nil
	}
	return &s.descriptors[fd]
}

func (s *System) closeDescriptor(a []uint64) Errno {
	d := s.descriptor(a[0])
	if d == nil {
		return errBadFile
	}
	s.touched = true
	d.close()
	return success
}

func (s *System) renumber(a []uint64) Errno {
	from, to := s.descriptor(a[0]), s.descriptor(a[1])
	if from == nil || to == nil {
		return errBadFile
	}
	if from != to {
		s.touched = true
		to.close()
		*to, *from = *from, descriptor{}
	}
	return success
}

// transfer hands the buffers of an I/O vector to move until it moves fewer bytes than it was given,
// and stores the sum.
func (s *System) transfer(vectors, count, result uint64, move func([]byte) int) Errno {
	if count > maxVectors {
		return errInvalid
	}
	total := uint64(0)
	for list := s.process.Bytes(vectors, 8*count); len(list) > 0; list = list[8:] {
		b := s.process.Bytes(uint64(binary.LittleEndian.Uint32(list)), uint64(binary.LittleEndian.Uint32(list[4:])))
		if total+uint64(len(b)) > math.MaxUint32 {
			break
		}
		all := s.inChunks(b, func(piece []byte) bool {
			n := move(piece)
			total += uint64(n)
			return n == len(piece)
		})
		if !all {
			break
		}
		if len(list) > 8 {
			s.process.Check()
		}
	}
	s.put32(result, uint32(total))
	return success
}

func (s *System) write(a []uint64) Errno {
	d := s.descriptor(a[0])
	if d == nil || d.kind != stdout && d.kind != stderr {
		return errBadFile
	}
	return s.transfer(a[1], a[2], a[3], func(b []byte) int {
		s.process.Write(int(d.kind-stdin), b)
		return len(b)
	})
}

func (s *System) read(a []uint64) Errno {
	d := s.descriptor(a[0])
	if d != nil && d.kind == stdin {
		return s.transfer(a[1], a[2], a[3], func(b []byte) int {
			n := copy(b, s.Stdin)
			s.Stdin = s.Stdin[n:]
			return n
		})
	}
	if errno := d.readable(); errno != success {
		return errno
	}
	s.touched = true
	return s.readFile(d.file, &d.offset, a[1], a[2], a[3])
}

func (s *System) readAt(a []uint64) Errno {
	d, offset := s.descriptor(a[0]), int64(a[3])
	if errno := d.readable(); errno != success {
		return errno
	}
	if offset < 0 {
		return errInvalid
	}
	return s.readFile(d.file, &offset, a[1], a[2], a[4])
}

func (d *descriptor) readable() Errno {
	switch {
	case d == nil, d.kind == stdout, d.kind == stderr:
		return errBadFile
	case d.kind == stdin:
		return errNoSeek
	case d.kind == directory:
		return errIsDir
	}
	return success
}

func (s *System) readFile(file *os.File, offset *int64, vectors, count, result uint64) Errno {
	failure := success
	errno := s.transfer(vectors, count, result, func(b []byte) int {
		n, err := file.ReadAt(b, *offset)
		if *offset += int64(n); err != nil && !errors.Is(err, io.EOF) {
			failure = errIO
		}
		return n
	})
	return max(errno, failure)
}

const (
	fromStart = iota
	fromCurrent
	fromEnd
)

func (s *System) seek(fd uint64, offset int64, whence, result uint64) Errno {
	d := s.descriptor(fd)
	if d != nil && d.kind < regular {
		return errNoSeek
	}
	if errno := d.readable(); errno != success {
		return errno
	}
	switch whence {
	case fromStart:
	case fromCurrent:
		offset += d.offset
	case fromEnd:
		info, err := d.file.Stat()
		if err != nil {
			return errnoOf(err)
		}
		offset += info.Size()
	default:
		return errInvalid
	}
	if offset < 0 {
		return errInvalid
	}
	s.touched, d.offset = true, offset
	s.put64(result, uint64(offset))
	return success
}

// allRights is what every descriptor claims. C libraries ask only for the rights that a folder passes
// on, so with fewer, opening a file to write would seem to succeed.
const allRights = 1<<30 - 1

func (s *System) descriptorStatus(a []uint64) Errno {
	d := s.descriptor(a[0])
	if d == nil {
		return errBadFile
	}
	b := s.process.Bytes(a[1], 24)
	clear(b)
	switch d.kind {
	case regular:
		b[0] = fileType(0)
	case directory:
		b[0] = fileType(fs.ModeDir)
	}
	binary.LittleEndian.PutUint64(b[8:], allRights)
	binary.LittleEndian.PutUint64(b[16:], allRights)
	return success
}
