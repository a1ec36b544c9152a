package embedded

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Held is a file in which a subscription notes the newest message that it is about to hand out. The
// server dies with its host, and with it its record of deliveries; this outlives both.
type Held struct{ file *os.File }

// NewHeld makes the file for one subscription to a stream.
func (f *Folder) NewHeld(stream string) (*Held, error) {
	file, err := os.OpenFile(filepath.Join(f.dir, "held", stream+"."+rand.Text()), os.O_CREATE|os.O_WRONLY, 0o600)
	return &Held{file}, err
}

// Note records a sequence number.
func (h *Held) Note(seq uint64) error {
	_, err := h.file.WriteAt(binary.BigEndian.AppendUint64(nil, seq), 0)
	return err
}

// Close leaves the file for the next subscription, unless what it says is recorded elsewhere.
func (h *Held) Close(recorded bool) {
	_ = h.file.Close()
	if recorded {
		_ = os.Remove(h.file.Name())
	}
}

// LastHeld returns the highest number noted for a stream, and a function that removes the files read.
func (f *Folder) LastHeld(stream string) (last uint64, forget func(), err error) {
	entries, err := os.ReadDir(filepath.Join(f.dir, "held"))
	if err != nil {
		return 0, nil, err
	}
	var files []string
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), stream+".") {
			continue
		}
		file := filepath.Join(f.dir, "held", entry.Name())
		data, err := os.ReadFile(file)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return 0, nil, err
		}
		if len(data) == 8 {
			last = max(last, binary.BigEndian.Uint64(data))
		}
		files = append(files, file)
	}
	return last, func() {
		for _, file := range files {
			_ = os.Remove(file)
		}
	}, nil
}
