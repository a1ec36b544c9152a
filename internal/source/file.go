package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/wasmworker/wasmworker/internal/wait"
)

// settle is how long a file must have been left alone before it is read. Most half-written modules
// are refused as cut short, but one that stops between two sections is valid, and wrong.
const settle = 200 * time.Millisecond

// File is a module at a path, which may be written in place, renamed over, or reached through links
// that are flipped.
type File struct {
	path    string
	limit   int64
	watcher *Watcher
	changed func()

	touched atomic.Bool // a write was seen, which the file's time may be too coarse to show
	read    fs.FileInfo // of what Fetch last returned
}

// NewFile returns the source of a module of at most limit bytes. changed is called, and must not
// block, when it is worth calling Fetch early.
func NewFile(path string, limit int64, watcher *Watcher, changed func()) *File {
	return &File{path: path, limit: limit, watcher: watcher, changed: changed}
}

// Every covers the file systems that send no events.
func (f *File) Every() time.Duration { return 2 * time.Second }

// Forget is that of Source.
func (f *File) Forget() { f.read = nil }

// Close stops watching.
func (f *File) Close() { f.watcher.forget(f) }

// Fetch waits for a file that is being written.
func (f *File) Fetch(ctx context.Context) ([]byte, error) {
	f.watcher.watch(f)
	before, err := os.Stat(f.path)
	if err == nil && !f.touched.Swap(false) && unchanged(f.read, before) {
		return nil, nil
	}
	for f.read = nil; err == nil; {
		// The bounds are for a file server whose clock is not ours.
		if quiet := min(settle-time.Since(before.ModTime()), settle); quiet > 0 {
			if err := wait.For(ctx, quiet); err != nil {
				return nil, err
			}
		}
		module, readErr := ReadFile(f.path, f.limit)
		var after fs.FileInfo
		if after, err = os.Stat(f.path); err == nil && unchanged(before, after) {
			if readErr == nil {
				f.read = after
			}
			return module, readErr
		}
		before = after
	}
	return nil, explain(f.path, err)
}

func unchanged(a, b fs.FileInfo) bool {
	return a != nil && os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// ReadFile reads a module of at most limit bytes.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, explain(path, err)
	}
	defer file.Close()
	var room bytes.Buffer
	if info, err := file.Stat(); err == nil {
		room.Grow(int(min(info.Size(), limit)) + bytes.MinRead) // which spares a large module many copies
	}
	module, err := readInto(&room, file, limit)
	if errors.Is(err, ErrTooLarge) {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return module, err
}

// ErrTooLarge is a module above its limit.
var ErrTooLarge = errors.New("the module is larger than the limit")

// Read reads a module of at most limit bytes. An empty one is not nil.
func Read(r io.Reader, limit int64) ([]byte, error) {
	return readInto(new(bytes.Buffer), r, limit)
}

func readInto(room *bytes.Buffer, r io.Reader, limit int64) ([]byte, error) {
	size, err := room.ReadFrom(io.LimitReader(r, limit+1))
	if size > limit {
		return nil, tooLarge(limit)
	}
	return room.Bytes(), err
}

func tooLarge(limit int64) error {
	return fmt.Errorf("%w of %s; strip its debug information", ErrTooLarge, humanize.IBytes(uint64(limit)))
}

func explain(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: no such file; build the handler, or correct the path", path)
	}
	return err
}
