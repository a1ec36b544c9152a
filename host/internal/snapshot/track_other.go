//go:build !linux

package snapshot

import "errors"

// Tracks says whether this system tells which pages were written.
func Tracks() bool { return false }

type file struct{ view []byte }

func newFile([]byte, []bool) (*file, error) { return nil, errors.ErrUnsupported }
func (*file) mapOver([]byte) error          { return errors.ErrUnsupported }
func (*file) close() error                  { return nil }

type tracker struct{}

func (tracker) forget() {}

func (tracker) written(int) (pages []int, known bool) { return nil, false }
