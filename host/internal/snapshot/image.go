package snapshot

import "bytes"

// Image is the state of a memory at one moment. Any number of memories may share it.
type Image struct {
	size  int
	data  []byte // up to the last page that is not zero
	used  []bool // for each page of data: it is not zero
	pages int    // how many are not
	file  *file  // what data is a view of, or nil if it is a copy
}

// Capture makes an image of a memory. Unless portable is set, it uses the page table where that works.
func Capture(m *Memory, portable bool) *Image {
	image := &Image{size: m.size}
	for at := 0; at < m.size; at += pageSize {
		if !bytes.Equal(m.all[at:at+pageSize], zeroPage) {
			image.used = append(image.used, make([]bool, at/pageSize-len(image.used))...)
			image.used = append(image.used, true)
			image.pages++
		}
	}
	end := len(image.used) * pageSize
	if !portable && m.size > MaxCopied && Tracks() {
		// Where there is no descriptor or room for the file, a copy does the same job more slowly.
		if f, err := newFile(m.Bytes(), image.used); err == nil {
			image.file, image.data = f, f.view[:end]
			return image
		}
	}
	image.data = bytes.Clone(m.all[:end])
	return image
}

// Size returns the size of the memory that was captured.
func (i *Image) Size() int { return i.size }

// Held returns how many bytes the image takes.
func (i *Image) Held() int64 {
	if i.file == nil {
		return int64(len(i.data))
	}
	return int64(i.pages * pageSize)
}

// Tracked says whether a reset to this image looks only at the pages that were written.
func (i *Image) Tracked() bool { return i.file != nil }

// Close frees the image.
func (i *Image) Close() error {
	if i.file == nil {
		return nil
	}
	return i.file.close()
}

// page returns what belongs at an offset. It reads no hole of the file, since that would fill it.
func (i *Image) page(at int) []byte {
	if at >= len(i.data) || !i.used[at/pageSize] {
		return zeroPage
	}
	return i.data[at : at+pageSize]
}
