package embedded

import (
	"fmt"

	"github.com/wasmworker/wasmworker/broker"
)

// Room returns ErrRefused if storing size more bytes would eat into the reserve: 64 MiB, or an eighth
// of a small disk. Removing a message and firing a schedule write too, so a full disk would stop the
// very work that frees it.
func (f *Folder) Room(size int) error {
	err := f.roomFor(int64(size))
	if err == nil {
		size = 0
	}
	f.refused.Store(int64(size))
	return err
}

// Health returns ErrRefused until there is room for what was last refused.
func (f *Folder) Health() error { return f.roomFor(f.refused.Load()) }

// Roomy reports whether the reserve is whole.
func (f *Folder) Roomy() bool { return f.roomFor(0) == nil }

func (f *Folder) roomFor(size int64) error {
	// A batch is on disk twice until it is committed.
	return f.room(func(total uint64) uint64 { return min(64<<20, total/8) + 2*uint64(size) })
}

// roomToStart keeps the server from recovering a store on which it cannot write at all.
func (f *Folder) roomToStart() error {
	return f.room(func(total uint64) uint64 { return min(1<<20, total/16) })
}

func (f *Folder) room(need func(total uint64) uint64) error {
	free, total, err := space(f.dir)
	if err == nil && free < need(total) { // a disk that cannot be measured is found full by writing
		return fmt.Errorf("%w: the disk of %s is full (%d KiB free); make room", broker.ErrRefused, f.dir, free>>10)
	}
	return nil
}
