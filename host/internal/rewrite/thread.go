package rewrite

// The Go compiler writes each function as one loop around a jump table, and each jump, even a forward
// one, as "set a local to N, and branch to the loop". Where entry N of the table is a block that is
// still open, the branch can go straight there: that saves the table, and the charge for a turn.

// A dispatch is a loop that starts with nothing but blocks, local.get and br_table.
type dispatch struct {
	local   uint32
	blocks  uint32   // between the loop and the table
	open    uint32   // how many of those, from the outermost, have not ended
	entries []uint32 // the table's depths, with the default last
}

// recent is the end of the code so far, if that is "i32.const value", that and "local.set local", an
// integer comparison, or that and i64.extend_i32_u.
type recent struct {
	op           byte
	value, local uint32
}

// findDispatch looks ahead from the start of a loop's body, in its own copy of the reader.
func findDispatch(r reader) *dispatch {
	var blocks uint32
	for len(r.rest) >= 2 && r.rest[0] == opBlock && r.rest[1] == void {
		r.take(2)
		blocks++
	}
	if blocks == 0 || r.byte() != opLocalGet {
		return nil
	}
	local := r.u32()
	if r.byte() != opBrTable {
		return nil
	}
	d := &dispatch{local: local, blocks: blocks, entries: make([]uint32, r.count()+1)}
	for i := range d.entries {
		d.entries[i] = r.u32()
	}
	return d
}

// shortcut writes, just before the table, a plain branch to its entry 0. Every call of a Go function
// starts there, and a processor predicts such a branch better than a jump through a table.
func (f *function) shortcut(d *dispatch) {
	if first := d.entries[0]; first < d.blocks {
		f.out.op(opLocalGet, d.local).put(opI32Eqz).op(opBrIf, first)
	}
}

// thread returns where a branch can go in place of the label that it names.
func (f *function) thread(before recent, depth uint32) uint32 {
	d := f.label(depth).dispatch
	if d == nil || before.op != opLocalSet || before.local != d.local {
		return depth
	}
	entry := d.entries[min(before.value, uint32(len(d.entries)-1))]
	if entry >= d.blocks || d.blocks-entry > d.open {
		return depth
	}
	return depth - (d.blocks - entry)
}
