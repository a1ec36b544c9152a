package wasi

import (
	"errors"
	"hash/fnv"
	"io/fs"
	"os"
	"path"
	"syscall"
)

// Mount is a folder of the host that instances may read. Neither ".." nor a link leads out of it.
type Mount struct {
	name string
	root *os.Root
}

// NewMount opens a folder, to be seen under a name.
func NewMount(name, folder string) (*Mount, error) {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	return &Mount{name, root}, nil
}

// Close closes the folder.
func (m *Mount) Close() error { return m.root.Close() }

func (m *Mount) stat(name string, follow bool) (fs.FileInfo, error) {
	if follow {
		return m.root.Stat(name)
	}
	return m.root.Lstat(name)
}

// open does not block, even on a pipe that has just taken the place of a file.
func (m *Mount) open(name string) (*os.File, error) {
	return m.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// inode tells files apart without telling the host's numbers.
func (m *Mount) inode(name string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(path.Join(m.name, name)))
	return h.Sum64()
}

func errnoOf(err error) Errno {
	var system syscall.Errno
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return errNoEntry
	case errors.Is(err, fs.ErrPermission):
		return errAccess
	case !errors.As(err, &system):
		return errNotCapable // The path leaves the mount.
	}
	switch system {
	case syscall.ENOTDIR:
		return errNotDir
	case syscall.ELOOP:
		return errLoop
	case syscall.ENAMETOOLONG:
		return errNameTooLong
	case syscall.EINVAL:
		return errInvalid
	case syscall.EMFILE, syscall.ENFILE:
		return errTooManyOpen
	}
	return errIO
}

func fileType(mode fs.FileMode) byte {
	switch mode.Type() {
	case fs.ModeDir:
		return 3
	case 0:
		return 4
	case fs.ModeSymlink:
		return 7
	}
	return 0
}
