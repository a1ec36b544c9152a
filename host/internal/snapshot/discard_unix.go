//go:build unix && !linux

package snapshot

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

func smallPages([]byte) {}

// discard gives pages back to the system. They then read as zero, which madvise does not promise here.
func discard(b []byte) error {
	_, err := unix.MmapPtr(-1, 0, unsafe.Pointer(unsafe.SliceData(b)), uintptr(len(b)),
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_FIXED|unix.MAP_NORESERVE)
	return err
}
