package wasi

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
)

const (
	maxPath = 4096

	followLinks   = 1
	openDirectory = 2 // The other flags of path_open create or truncate.
	rightToWrite  = 1 << 6
)

func (s *System) mountStatus(a []uint64) Errno {
	d := s.descriptor(a[0])
	if d == nil || !d.preopened {
		return errBadFile
	}
	s.put64(a[1], uint64(len(d.mount.name))<<32)
	return success
}

func (s *System) mountName(a []uint64) Errno {
	d := s.descriptor(a[0])
	if d == nil || !d.preopened {
		return errBadFile
	}
	if copy(s.process.Bytes(a[1], a[2]), d.mount.name) < len(d.mount.name) {
		return errNameTooLong
	}
	return success
}

// resolve returns where a path leads from a folder's descriptor. It is for the mount to follow it.
func (s *System) resolve(fd, offset, length uint64) (*Mount, string, Errno) {
	d, name := s.descriptor(fd), s.process.Bytes(offset, length)
	switch {
	case d == nil:
		return nil, "", errBadFile
	case d.kind != directory:
		return nil, "", errNotDir
	case len(name) == 0:
		return nil, "", errNoEntry
	case len(d.path)+len(name) > maxPath:
		return nil, "", errNameTooLong
	case name[0] == '/':
		return nil, "", errNotCapable
	}
	return d.mount, d.path + "/" + string(name), success
}

func (s *System) open(a []uint64) Errno {
	mount, name, errno := s.resolve(a[0], a[2], a[3])
	if errno != success {
		return errno
	}
	flags, rights, result := a[4], a[5], s.process.Bytes(a[8], 4)
	if flags&^openDirectory != 0 {
		return errReadOnly
	}
	info, err := mount.stat(name, a[1]&followLinks != 0)
	d := descriptor{kind: regular, owned: true, mount: mount, path: name}
	switch {
	case err != nil:
		return errnoOf(err)
	case s.opened() >= MaxOpen:
		return errTooManyOpen
	case info.IsDir():
		d.kind = directory
	case info.Mode().Type() == fs.ModeSymlink:
		return errLoop
	case flags&openDirectory != 0:
		return errNotDir
	case !info.Mode().IsRegular():
		return errAccess // A pipe, socket or device is a way out, and may block for ever.
	case rights&rightToWrite != 0:
		return errReadOnly
	default:
		if d.file, err = mount.open(name); err != nil {
			return errnoOf(err)
		}
	}
	fd := slices.IndexFunc(s.descriptors, func(d descriptor) bool { return d.kind == closed })
	if fd < 0 {
		fd, s.descriptors = len(s.descriptors), append(s.descriptors, descriptor{})
	}
	s.touched, s.descriptors[fd] = true, d
	binary.LittleEndian.PutUint32(result, uint32(fd))
	return success
}

func (s *System) opened() (n int) {
	for _, d := range s.descriptors {
		if d.mount != nil && !d.preopened {
			n++
		}
	}
	return n
}

const statusSize = 64

func (s *System) fileStatus(a []uint64) Errno {
	switch d := s.descriptor(a[0]); {
	case d == nil:
		return errBadFile
	case d.kind == regular:
		info, err := d.file.Stat()
		return s.putStatus(a[1], d.mount.inode(d.path), info, err)
	case d.kind == directory:
		info, err := d.mount.stat(d.path, true)
		return s.putStatus(a[1], d.mount.inode(d.path), info, err)
	}
	clear(s.process.Bytes(a[1], statusSize))
	return success
}

func (s *System) pathStatus(a []uint64) Errno {
	mount, name, errno := s.resolve(a[0], a[2], a[3])
	if errno != success {
		return errno
	}
	info, err := mount.stat(name, a[1]&followLinks != 0)
	return s.putStatus(a[4], mount.inode(name), info, err)
}

func (s *System) putStatus(at, inode uint64, info fs.FileInfo, err error) Errno {
	if err != nil {
		return errnoOf(err)
	}
	const device, links = 1, 1
	changed := uint64(info.ModTime().UnixNano())
	for i, n := range [statusSize / 8]uint64{
		device, inode, uint64(fileType(info.Mode())), links, uint64(info.Size()), changed, changed, changed,
	} {
		s.put64(at+8*uint64(i), n)
	}
	return success
}

func (s *System) readLink(a []uint64) Errno {
	mount, name, errno := s.resolve(a[0], a[1], a[2])
	if errno != success {
		return errno
	}
	target, err := mount.root.Readlink(name)
	if err != nil {
		return errnoOf(err)
	}
	s.put32(a[5], uint32(copy(s.process.Bytes(a[3], a[4]), target)))
	return success
}

// A listing is the entries of a folder, kept while a guest reads them a buffer at a time.
type listing struct {
	mount   *Mount
	path    string
	entries []entry
}

type entry struct {
	name string
	mode fs.FileMode
}

func (s *System) readDirectory(a []uint64) Errno {
	d, out, cookie := s.descriptor(a[0]), s.process.Bytes(a[1], a[2]), a[3]
	if d == nil {
		return errBadFile
	}
	if d.kind != directory {
		return errNotDir
	}
	if cookie == 0 || s.listing.mount != d.mount || s.listing.path != d.path {
		if err := s.list(d); err != nil {
			return errnoOf(err)
		}
	}
	used, entries := 0, s.listing.entries
	for ; cookie < uint64(len(entries)) && used < len(out); cookie++ {
		s.process.Check()
		var head [24]byte
		e := entries[cookie]
		binary.LittleEndian.PutUint64(head[:], cookie+1)
		binary.LittleEndian.PutUint64(head[8:], d.mount.inode(d.path+"/"+e.name))
		binary.LittleEndian.PutUint32(head[16:], uint32(len(e.name)))
		head[20] = fileType(e.mode)
		used += copy(out[used:], head[:])
		used += copy(out[used:], e.name)
	}
	s.put32(a[4], uint32(used))
	return success
}

func (s *System) list(d *descriptor) error {
	folder, err := d.mount.open(d.path)
	if err != nil {
		return err
	}
	defer folder.Close()
	entries := []entry{{".", fs.ModeDir}, {"..", fs.ModeDir}}
	for err == nil {
		s.process.Check()
		var batch []fs.DirEntry
		batch, err = folder.ReadDir(256)
		for _, e := range batch {
			entries = append(entries, entry{e.Name(), e.Type()})
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	slices.SortFunc(entries[2:], func(a, b entry) int { return strings.Compare(a.name, b.name) })
	s.touched, s.listing = true, listing{d.mount, d.path, entries}
	return nil
}
