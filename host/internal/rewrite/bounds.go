package rewrite

import (
	"cmp"
	"slices"
)

// wazero checks the bounds of each load and store, unless it has checked the very same value, for as many
// bytes or more. So where straight code reaches memory at several small distances from one value, as it
// does for a stack frame or a struct, the rewriter gives those accesses one base, and has it checked once.
//
// The base is the lowest of their addresses. If that is in a memory, which ends 64 KiB short of 4 GiB at the
// latest, no other has wrapped round. So the check fails exactly if one of the accesses would. It only
// fails sooner, and what is left undone by that is what a reset would have undone.
const (
	maxDistance = 1 << 14 // from a root, either way
	maxOffset   = 1 << 30
	maxBases    = 16 // in one stretch
)

// A stretch is the code since the last instruction that may branch, call, or trap for another cause.
type stretch struct {
	stack    []operand // the part that it has pushed
	held     []held    // by local
	accesses []access
	roots    int // how many there have been, in the whole module
	serial   int
	bases    int // the most locals that a stretch of this function has needed
	edits    []edit
	rest     buffer
}

// An operand is known by its low 32 bits, which are those of a root and a distance added up.
type operand struct {
	root     int // 0 is the number zero
	distance int32
	end      int // in the output, where the instruction ends that left it on the stack
}

type held struct {
	operand
	serial int // of the stretch in which this is true
}

type access struct {
	operand
	offset, size uint32
	at, after    int // where its offset stands in the output
}

// An edit changes an access's address or its offset.
type edit struct {
	from, to int
	access   *access
	base     uint32 // the local
	lowest   int32  // the base's distance
	checked  uint32 // bytes from the base, where this edit is the one that sets it
}

// beginStretches is for the start of a function, once its locals are known.
func (f *function) beginStretches() {
	if len(f.held) < f.locals {
		f.held = make([]held, 2*f.locals)
	}
	f.bases, f.serial = 0, f.serial+1
}

func (s *stretch) unknown() operand {
	s.roots++
	return operand{root: s.roots}
}

func (s *stretch) pop() operand {
	last := len(s.stack) - 1
	if last < 0 {
		return s.unknown() // with an end of 0, so it is never changed
	}
	top := s.stack[last]
	s.stack = s.stack[:last]
	return top
}

func (f *function) push(o operand) {
	o.end = len(f.out)
	f.stack = append(f.stack, o)
}

// follow notes what an instruction that has just been written does. immediate is its local or its constant.
func (f *function) follow(op byte, immediate uint32) {
	switch op {
	case opNop:
	case opI32Const, opI64Const:
		f.push(operand{distance: int32(immediate)})
	case opLocalGet:
		if f.held[immediate].serial != f.serial {
			f.held[immediate] = held{f.unknown(), f.serial}
		}
		f.push(f.held[immediate].operand)
	case opLocalSet, opLocalTee:
		if f.held[immediate] = (held{f.pop(), f.serial}); op == opLocalTee {
			f.push(f.held[immediate].operand)
		}
	case opI32Wrap, opI64ExtendS, opI64ExtendU:
		f.push(f.pop())
	case opI32Add, opI64Add, opI32Sub, opI64Sub:
		b, a := f.pop(), f.pop()
		if op == opI32Sub || op == opI64Sub {
			b.distance = -b.distance
		}
		if a.distance += b.distance; b.root != 0 {
			a = f.unknown()
		}
		f.push(a)
	default:
		e := effects[op]
		if !e.plain {
			f.endStretch()
			return
		}
		for range e.takes {
			f.pop()
		}
		if e.gives {
			f.push(f.unknown())
		}
	}
}

// noteAccess is for a load or a store whose offset has just been written, from at.
func (f *function) noteAccess(op byte, offset uint32, at int) {
	e := effects[op]
	if len(f.stack) < e.takes {
		return
	}
	address := f.stack[len(f.stack)-e.takes]
	if address.root != 0 && -maxDistance < address.distance && address.distance < maxDistance && offset < maxOffset {
		f.accesses = append(f.accesses, access{address, offset, e.size, at, len(f.out)})
	}
}

// endStretch gives the accesses of each root one base.
func (f *function) endStretch() {
	if all := f.accesses; len(all) > 1 {
		slices.SortFunc(all, func(a, b access) int { return cmp.Or(a.root-b.root, a.end-b.end) })
		for bases := 0; len(all) > 1 && bases < maxBases; {
			n := 1
			for n < len(all) && all[n].root == all[0].root {
				n++
			}
			if n > 1 {
				f.share(all[:n], uint32(f.locals+bases))
				bases++
			}
			all, f.bases = all[n:], max(f.bases, bases)
		}
		f.applyEdits()
	}
	f.stack, f.accesses, f.serial = f.stack[:0], f.accesses[:0], f.serial+1
}

func (s *stretch) share(accesses []access, base uint32) {
	first, lowest := len(s.edits), accesses[0].distance
	for _, a := range accesses {
		lowest = min(lowest, a.distance)
	}
	for i := range accesses {
		a := &accesses[i]
		a.offset += uint32(a.distance - lowest)
		s.edits = append(s.edits, edit{from: a.end, to: a.end, access: a, base: base, lowest: lowest}, edit{from: a.at, to: a.after, access: a})
		s.edits[first].checked = max(s.edits[first].checked, a.offset+a.size)
	}
}

func (f *function) applyEdits() {
	if len(f.edits) == 0 {
		return
	}
	slices.SortFunc(f.edits, func(a, b edit) int { return a.from - b.from })
	start, out := f.edits[0].from, &f.out
	f.rest, *out = append(f.rest[:0], (*out)[start:]...), (*out)[:start]
	done := start
	for _, e := range f.edits {
		out.put(f.rest[done-start : e.from-start]...)
		switch done = e.to; {
		case e.to > e.from:
			out.u32(e.access.offset)
		case e.checked == 0:
			// The old address is still computed, so that the validator sees its type. The compiler drops it.
			out.put(opI32Eqz, opDrop).op(opLocalGet, e.base)
		default:
			if back := e.lowest - e.access.distance; back != 0 {
				out.constant(int(back)).put(opI32Add)
			}
			out.op(opLocalTee, e.base).put(opI32Load8U, 0).u32(e.checked-1).put(opDrop).op(opLocalGet, e.base)
		}
	}
	out.put(f.rest[done-start:]...)
	f.edits = f.edits[:0]
}
