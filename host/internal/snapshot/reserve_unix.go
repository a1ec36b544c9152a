//go:build unix

package snapshot

import "golang.org/x/sys/unix"

// reserve takes address space. A page of it becomes memory when it is first written.
func reserve(size int) ([]byte, error) {
	b, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err == nil {
		smallPages(b)
	}
	return b, err
}

func commit([]byte) error { return nil }

func release(b []byte) error { return unix.Munmap(b) }
