package rewrite

const (
	// chunk is the most bytes or entries that one bulk instruction handles between two charges.
	chunk = 32 << 10
	// A memory operation costs one fuel for every 1<<byteShift bytes, and a table operation one an entry.
	byteShift = 3
	// bulkCost is added for each: even the shortest is a call, and may fault in four pages.
	bulkCost = 16
	// growCost is added for growing, which leaves native code.
	growCost = 500
	// maxInline is the longest constant length that is priced here, and not when it runs.
	maxInline = 1024
)

// misc rewrites an instruction that starts with opMisc.
func (f *function) misc(before recent) {
	in := &f.in
	op := in.u32()
	var scratch [16]byte
	code := buffer(scratch[:0])
	code.op(opMisc, op)
	table := func() byte {
		index := in.index("table", len(f.tables))
		code.u32(index)
		return f.tables[index]
	}
	memory := func() {
		in.zero()
		code.put(0)
	}

	b := bulk{operand: i32, source: op != miscMemoryFill && op != miscTableFill}
	switch op {
	case miscMemoryInit:
		code.u32(in.u32())
		memory()
	case miscMemoryCopy:
		memory()
		memory()
		b.overlaps = true
	case miscMemoryFill:
		memory()
	case miscTableInit:
		code.u32(in.u32())
		table()
	case miscTableCopy:
		table()
		table()
		b.overlaps = true
	case miscTableFill:
		b.operand = table()
	case miscTableGrow:
		element := table()
		f.out.op(opCall, f.tableGrow(code, element))
		return
	case miscDataDrop, miscElemDrop:
		f.flag(&f.out, FlagChanged).put(*code.u32(in.u32())...)
		return
	case miscTableSize:
		table()
		f.out.put(code...)
		return
	default:
		if op > miscTableFill {
			refuse("it uses the instruction 0xfc %d, which is not in WebAssembly 2.0", op)
		}
		f.out.put(code...)
		return
	}

	f.unpaid += bulkCost
	if op >= miscTableInit {
		f.flag(&f.out, FlagChanged)
	} else if b.shift = byteShift; before.op == opI32Const && before.value <= maxInline {
		f.unpaid += int(before.value >> byteShift)
		f.out.put(code...)
		return
	}
	f.out.op(opCall, f.helper(code, Signature{Params: types(i32, b.operand, i32)}, func(out *buffer) {
		f.chunked(out, code, b)
	}))
}

// helper returns the function that stands for an instruction, and adds it at the first use. It has
// the instruction's type and contains it, so it is valid exactly where the instruction is.
func (m *module) helper(instruction []byte, s Signature, write func(*buffer)) uint32 {
	index, ok := m.helpers[string(instruction)]
	if !ok {
		limit("different bulk operations", uint64(len(m.helpers))+1, maxHelpers)
		var code buffer
		write(&code)
		index = m.addFunction(s, code)
		m.helpers[string(instruction)] = index
	}
	return index
}

// A bulk is an instruction that takes a destination, an operand and a length.
type bulk struct {
	operand  byte // its type
	source   bool // the operand is an offset to read from, not a value to fill with
	overlaps bool // source and destination may overlap
	shift    int
}

// chunked writes a function body that does a bulk instruction a chunk at a time.
func (m *module) chunked(out *buffer, instruction []byte, b bulk) {
	const to, operand, length = 0, 1, 2
	get := func(local uint32) *buffer { return out.op(opLocalGet, local) }
	offsets := []uint32{to}
	if b.source {
		offsets = append(offsets, operand)
	}
	// atEnd runs the instruction on n items that start where the remaining length ends.
	atEnd := func(n int) {
		get(to).op(opLocalGet, length).put(opI32Add).op(opLocalGet, operand)
		if b.source {
			get(length).put(opI32Add)
		}
		out.constant(n).put(instruction...)
	}
	shorten := func() { get(length).constant(chunk).put(opI32Sub).op(opLocalSet, length) }
	repeat := func() {
		m.charge(out, chunk>>b.shift)
		get(length).constant(chunk).put(opI32GtU).op(opBrIf, 0).put(opEnd)
	}

	get(length).constant(chunk).put(opI32GtU, opIf, void)
	// Nothing may be written unless all of it fits. An end past 2^32 is left to the last step, which
	// traps, and any other is tried with a length of zero.
	for _, offset := range offsets {
		get(offset).op(opLocalGet, length).put(opI32Add).op(opLocalGet, offset).put(opI32LtU).op(opBrIf, 0)
	}
	atEnd(0)
	if b.overlaps {
		get(to).op(opLocalGet, operand).put(opI32GtU, opIf, void, opLoop, void)
		shorten()
		atEnd(chunk)
		repeat()
		out.op(opBr, 1).put(opEnd)
	}
	out.put(opLoop, void)
	get(to).op(opLocalGet, operand).constant(chunk).put(instruction...)
	for _, offset := range offsets {
		get(offset).constant(chunk).put(opI32Add).op(opLocalSet, offset)
	}
	shorten()
	repeat()
	out.put(opEnd)

	out.op(opGlobalGet, m.fuel).op(opLocalGet, length).constant(b.shift).put(opI32ShrU, opI32Sub).op(opGlobalSet, m.fuel)
	get(to).op(opLocalGet, operand).op(opLocalGet, length).put(instruction...)
	out.op(opGlobalGet, m.fuel).constant(0).put(opI32GeS).op(opBrIf, 0).op(opCall, m.refuel)
}

// memoryGrow returns a memory.grow that notes a refusal, and lets the host see the new size at once.
func (m *module) memoryGrow() uint32 {
	instruction := []byte{opMemoryGrow, 0}
	return m.helper(instruction, Signature{types(i32), types(i32)}, func(out *buffer) {
		out.op(opLocalGet, 0).put(instruction...).op(opLocalTee, 0).constant(-1).put(opI32Eq, opIf, void)
		m.flag(out, FlagRefused).put(opEnd).op(opCall, m.refuel).op(opLocalGet, 0)
	})
}

// tableGrow returns a table.grow that keeps all tables together within MaxTableEntries.
func (m *module) tableGrow(instruction []byte, element byte) uint32 {
	return m.helper(instruction, Signature{types(element, i32), types(i32)}, func(out *buffer) {
		const value, n = 0, 1
		m.charge(out, growCost)
		out.op(opLocalGet, n).op(opGlobalGet, m.tableRoom).put(opI32GtU, opIf, void)
		m.flag(out, FlagRefused).constant(-1).put(opReturn, opEnd)
		m.flag(out, FlagChanged)

		// The room shrinks by as much as the table's size grows, which is nothing if it fails.
		size := append([]byte{opMisc, miscTableSize}, instruction[2:]...)
		out.op(opGlobalGet, m.tableRoom).put(size...).put(opI32Add).op(opGlobalSet, m.tableRoom)
		out.op(opLocalGet, value).op(opLocalGet, n).put(instruction...)
		out.op(opGlobalGet, m.tableRoom).put(size...).put(opI32Sub).op(opGlobalSet, m.tableRoom)
	})
}
