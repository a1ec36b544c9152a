package rewrite

import (
	"bytes"
	"fmt"
)

const (
	functionNames = 1 // a subsection of the name section
	maxShownName  = 256
)

// Names tells the functions of a rewritten module by the names that the original gave them.
type Names struct {
	Entries   []byte // the original's map of names, still encoded: few modules ever crash
	Meter     uint32 // the index of the added import
	Functions uint32 // how many the original has
}

// readNames finds the function names. Those of a faulty name section are ignored, as the standard asks.
func readNames(section []byte) (entries []byte) {
	defer ignoreRefusal()
	for r := within(section); len(r.rest) > 0; {
		if id, content := r.byte(), r.take(r.u32()); id == functionNames {
			return bytes.Clone(content)
		}
	}
	return nil
}

func ignoreRefusal() {
	if r := recover(); r != nil {
		if _, ok := r.(refusal); !ok {
			panic(r)
		}
	}
}

// Of returns the names of functions, given their indexes in the rewritten module. It leaves out those
// that the rewriter added. A name is the module's own text, and may be any bytes.
func (n Names) Of(indexes []uint32) []string {
	var originals []uint32
	found := map[uint32]string{}
	for _, i := range indexes {
		if i == n.Meter || i > n.Functions {
			continue
		}
		if i > n.Meter {
			i--
		}
		originals, found[i] = append(originals, i), fmt.Sprintf("function %d", i)
	}
	n.find(found)
	names := make([]string, len(originals))
	for i, original := range originals {
		names[i] = found[original]
	}
	return names
}

func (n Names) find(wanted map[uint32]string) {
	defer ignoreRefusal()
	r := within(n.Entries)
	for range min(r.count(), n.Functions) {
		index, name := r.u32(), r.take(r.u32())
		if _, ok := wanted[index]; ok && len(name) > 0 {
			wanted[index] = string(name[:min(len(name), maxShownName)])
		}
	}
}
