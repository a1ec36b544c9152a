package compile

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tetratelabs/wazero"
	"golang.org/x/time/rate"

	"github.com/wasmworker/wasmworker/host/internal/rewrite"
)

const (
	sealSuffix = ".seal"
	workPrefix = "work-"
	// builtFolder is the cache within a work folder that has the entry.
	builtFolder = "built"

	// Past maxBytes, the entries that were loaded longest ago are removed.
	maxBytes = 2 << 30
	// abandoned is the age of a work folder whose process must have died.
	abandoned = time.Hour
)

// A cache is wazero's folder of compiled code, with a seal beside each entry. wazero names an entry in
// a way of its own, checks only part of it, and fails on a damaged one. A seal is named for the module
// and holds the entry's name, size and checksum, so it tells both a hit and damage beforehand. It also
// holds what the rewriter found, and ends in a checksum of its own.
type cache struct {
	wazero wazero.CompilationCache
	dir    string // wazero's own, which is named for its version and the platform
	// Pruning reads the whole folder, which a thousand new modules must not do a thousand times.
	pruning rate.Sometimes
}

func openCache(root string) (*cache, error) {
	if err := os.MkdirAll(root, 0o700); err != nil {
		return nil, err
	}
	probe, err := os.MkdirTemp(root, workPrefix)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(probe)
	if _, err := wazero.NewCompilationCacheWithDir(probe); err != nil {
		return nil, err
	}
	folder, err := only(probe)
	if err != nil {
		return nil, err
	}
	c := &cache{pruning: rate.Sometimes{Interval: 10 * time.Second}}
	if c.dir, err = filepath.Abs(filepath.Join(root, filepath.Base(folder))); err != nil {
		return nil, err
	}
	c.wazero, err = wazero.NewCompilationCacheWithDir(root)
	return c, err
}

// only returns the path of the one thing in a folder.
func only(dir string) (string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	if len(entries) != 1 {
		return "", fmt.Errorf("the compiler left %d files in place of one", len(entries))
	}
	return filepath.Join(dir, entries[0].Name()), nil
}

type seal struct {
	Entry  entry
	Module *rewrite.Module
}

type entry struct {
	Name string
	Size int64
	Sum  uint32
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func examine(path string) (entry, error) {
	file, err := os.Open(path)
	if err != nil {
		return entry{}, err
	}
	defer file.Close()
	sum := crc32.New(castagnoli)
	size, err := io.Copy(sum, file)
	return entry{filepath.Base(path), size, sum.Sum32()}, err
}

// read returns what was stored with a module's code, if the cache has both as they were written.
func (c *cache) read(key string) (_ *rewrite.Module, found bool) {
	sealFile := filepath.Join(c.dir, key+sealSuffix)
	stored, _ := os.ReadFile(sealFile) // which is then too short
	end := len(stored) - crc32.Size
	var s seal
	if end < 0 || binary.BigEndian.Uint32(stored[end:]) != crc32.Checksum(stored[:end], castagnoli) ||
		gob.NewDecoder(bytes.NewReader(stored)).Decode(&s) != nil {
		return nil, false
	}
	entryFile := filepath.Join(c.dir, s.Entry.Name)
	if now, err := examine(entryFile); err != nil || now != s.Entry {
		return nil, false
	}
	for _, file := range []string{entryFile, sealFile} {
		_ = os.Chtimes(file, time.Time{}, time.Now()) // It only orders pruning.
	}
	return s.Module, true
}

// fill has build compile into a folder of its own, and moves the result, if it is no larger than most,
// over whatever was there.
func (c *cache) fill(key string, m *rewrite.Module, most int64, build func(dir string) error) error {
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	c.pruning.Do(func() { c.prune(maxBytes) })
	work, err := os.MkdirTemp(c.dir, workPrefix)
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	if err := build(work); err != nil {
		return err
	}
	built, err := only(filepath.Join(work, builtFolder, filepath.Base(c.dir)))
	if errors.Is(err, os.ErrNotExist) {
		return errors.New("the compiler is of another version than this process; restart it")
	} else if err != nil {
		return err
	}
	s := seal{Module: m}
	if s.Entry, err = examine(built); err != nil {
		return err
	} else if s.Entry.Size > most {
		return fmt.Errorf(costly, fmt.Sprintf("%d MiB of native code", most>>20))
	}
	var stored bytes.Buffer
	if err := gob.NewEncoder(&stored).Encode(s); err != nil {
		return err
	}
	if err := os.Rename(built, filepath.Join(c.dir, s.Entry.Name)); err != nil {
		return err
	}
	sealed := binary.BigEndian.AppendUint32(stored.Bytes(), crc32.Checksum(stored.Bytes(), castagnoli))
	return os.WriteFile(filepath.Join(c.dir, key+sealSuffix), sealed, 0o600)
}

// prune removes the oldest files beyond a total size. What it fails to remove, it meets again next time.
func (c *cache) prune(keep int64) {
	entries, _ := os.ReadDir(c.dir)
	var files []os.FileInfo
	for _, e := range entries {
		switch info, err := e.Info(); {
		case err != nil:
		case !info.IsDir():
			files = append(files, info)
		case time.Since(info.ModTime()) > abandoned:
			_ = os.RemoveAll(filepath.Join(c.dir, e.Name()))
		}
	}
	slices.SortFunc(files, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, f := range files {
		if keep -= f.Size(); keep < 0 {
			_ = os.Remove(filepath.Join(c.dir, f.Name()))
		}
	}
}
