package compile

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tetratelabs/wazero"
	"golang.org/x/time/rate"
)

const (
	sealSuffix = ".seal"
	workPrefix = "work-"

	// Past maxBytes, the entries that were loaded longest ago are removed.
	maxBytes = 2 << 30
	// abandoned is the age of a work folder whose process must have died.
	abandoned = time.Hour
)

// A cache is wazero's folder of compiled code, with a seal beside each entry. wazero names an entry in
// a way of its own, checks only part of it, and fails on a damaged one. A seal is named for the module
// and holds the entry's name, size and checksum, so it tells both a hit and damage beforehand.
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
	name, err := only(probe)
	if err != nil {
		return nil, err
	}
	c := &cache{pruning: rate.Sometimes{Interval: 10 * time.Second}}
	if c.dir, err = filepath.Abs(filepath.Join(root, name)); err != nil {
		return nil, err
	}
	c.wazero, err = wazero.NewCompilationCacheWithDir(root)
	return c, err
}

// only returns the name of the one thing in a folder.
func only(dir string) (string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	if len(entries) != 1 {
		return "", fmt.Errorf("the compiler left %d files in place of one", len(entries))
	}
	return entries[0].Name(), nil
}

func keyOf(wasm []byte) string {
	sum := sha256.Sum256(wasm)
	return hex.EncodeToString(sum[:])
}

func sealOf(entry string) (string, error) {
	file, err := os.Open(entry)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	size, err := io.Copy(sum, file)
	return fmt.Sprintf("%s %d %08x\n", filepath.Base(entry), size, sum.Sum32()), err
}

// intact says whether the cache has a module's code as it was written.
func (c *cache) intact(key string) bool {
	sealFile := filepath.Join(c.dir, key+sealSuffix)
	stored, err := os.ReadFile(sealFile)
	if err != nil {
		return false
	}
	name, _, _ := strings.Cut(string(stored), " ")
	entry := filepath.Join(c.dir, filepath.Base(name))
	if seal, err := sealOf(entry); err != nil || seal != string(stored) {
		return false
	}
	for _, file := range []string{entry, sealFile} {
		_ = os.Chtimes(file, time.Time{}, time.Now()) // It only orders pruning.
	}
	return true
}

// fill has build compile into a folder of its own, and moves the result, if it is no larger than most,
// over whatever was there.
func (c *cache) fill(key string, most int64, build func(dir string) error) error {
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
	built := filepath.Join(work, filepath.Base(c.dir))
	name, err := only(built)
	if errors.Is(err, os.ErrNotExist) {
		return errors.New("the compiler is of another version than this process; restart it")
	} else if err != nil {
		return err
	}
	if info, err := os.Stat(filepath.Join(built, name)); err == nil && info.Size() > most {
		return fmt.Errorf(costly, fmt.Sprintf("%d MiB of native code", most>>20))
	}
	seal, err := sealOf(filepath.Join(built, name))
	if err != nil {
		return err
	}
	if err := os.Rename(filepath.Join(built, name), filepath.Join(c.dir, name)); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(c.dir, key+sealSuffix), []byte(seal), 0o600)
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
