package snapshot

import (
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The bits of an entry of /proc/self/pagemap.
const (
	entrySize   = 8
	pagePresent = 1 << 63
	pageSwapped = 1 << 62
	pageOfFile  = 1 << 61

	entriesAtOnce = 4096
)

// pagemap is the process's page table, open for as long as the process lives, or -1.
var pagemap = sync.OnceValue(func() int {
	fd, err := unix.Open("/proc/self/pagemap", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1
	}
	return fd
})

// Tracks says whether this system tells which pages were written. Some sandboxed kernels offer the
// page table and fill it with zeros, so it is tried on pages whose state is known.
var Tracks = sync.OnceValue(func() bool {
	const written, read, untouched, grown, pages = 0, 1, 2, 3, 5
	m, err := New(pages * pageSize)
	if err != nil {
		return false
	}
	defer m.Close()
	f, err := newFile(slices.Repeat([]byte{1}, (untouched+1)*pageSize), []bool{true, true, true})
	if err != nil {
		return false
	}
	defer f.close()
	if !m.Grow(uint64(len(m.all))) || f.mapOver(m.all[:len(f.view)]) != nil {
		return false
	}
	m.all[written*pageSize] = m.all[read*pageSize] + 1
	first, _ := m.written(pages)
	if !slices.Equal(first, []int{written * pageSize}) {
		return false
	}
	m.all[grown*pageSize] = 1
	second, _ := m.written(pages)
	return slices.Equal(second, []int{written * pageSize, grown * pageSize}) &&
		discard(m.all) == nil && m.all[written*pageSize] == 1 && m.all[grown*pageSize] == 0
})

// A tracker remembers what the page table last said. The first write to a page is a fault, which the
// kernel counts. So while the process has had none, the answer stands, and asking that is far quicker.
type tracker struct {
	entries []byte // scratch
	pages   []int
	scanned int   // bytes of the memory
	faults  int64 // before the scan
}

func (t *tracker) forget() { t.scanned = 0 }

// faults returns how many page faults the process has had, or 0 if the system does not tell.
func faults() int64 {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // which leaves it zero
	return int64(usage.Minflt + usage.Majflt)    //nolint:unconvert // they have 32 bits on some systems
}

// written returns the offset of every page that may differ from the image, unless there are more than most.
// The result is good until the next call.
func (m *Memory) written(most int) (pages []int, known bool) {
	count := faults()
	if count != 0 && count == m.faults && m.size <= m.scanned {
		return m.pages, true
	}
	m.pages, m.faults, m.scanned = m.pages[:0], count, 0
	first := int64(uintptr(unsafe.Pointer(unsafe.SliceData(m.all)))) / int64(pageSize)
	for page, all := 0, m.size/pageSize; page < all; {
		want := min(all-page, entriesAtOnce) * entrySize
		m.entries = slices.Grow(m.entries[:0], want)[:want]
		if n, err := unix.Pread(pagemap(), m.entries, (first+int64(page))*entrySize); err != nil || n != want {
			return nil, false
		}
		for rest := m.entries; len(rest) >= entrySize; rest, page = rest[entrySize:], page+1 {
			if entry := binary.NativeEndian.Uint64(rest); entry&(pagePresent|pageSwapped) != 0 && entry&pageOfFile == 0 {
				m.pages = append(m.pages, page*pageSize)
			}
		}
		if len(m.pages) > most {
			return nil, false
		}
	}
	m.scanned = m.size
	return m.pages, true
}

// A file is an image in a memfd.
type file struct {
	fd   int
	view []byte
}

// newFile stores the used pages of contents, and leaves holes for the rest.
func newFile(contents []byte, used []bool) (*file, error) {
	fd, err := unix.MemfdCreate("wasmworker-image", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	f := &file{fd: fd}
	if err = f.fill(contents, used); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return f, nil
}

func (f *file) fill(contents []byte, used []bool) (err error) {
	if err := unix.Ftruncate(f.fd, int64(len(contents))); err != nil {
		return err
	}
	for from, to := 0, 0; from < len(used); from = to + 1 {
		for to = from; to < len(used) && used[to]; {
			to++
		}
		for at := from * pageSize; at < to*pageSize; {
			n, err := unix.Pwrite(f.fd, contents[at:to*pageSize], int64(at))
			if err != nil {
				return err
			}
			at += n
		}
	}
	f.view, err = unix.Mmap(f.fd, 0, len(contents), unix.PROT_READ, unix.MAP_SHARED)
	return err
}

// mapOver puts a private mapping of the file in the place of b.
func (f *file) mapOver(b []byte) error {
	_, err := unix.MmapPtr(f.fd, 0, unsafe.Pointer(unsafe.SliceData(b)), uintptr(len(b)),
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_FIXED|unix.MAP_NORESERVE)
	if err == nil {
		smallPages(b)
	}
	return err
}

func (f *file) close() error { return errors.Join(unix.Munmap(f.view), unix.Close(f.fd)) }

// smallPages keeps one write from making 2 MiB resident. A kernel without huge pages refuses the advice.
func smallPages(b []byte) { _ = unix.Madvise(b, unix.MADV_NOHUGEPAGE) }

// discard gives pages back to the system. They then read as their file does, or as zero.
func discard(b []byte) error { return unix.Madvise(b, unix.MADV_DONTNEED) }
