package rewrite

// The bits of an element segment's first byte.
const (
	elemInactive    = 1 << iota
	elemExplicit    // of an active segment: it names its table
	elemExpressions // the elements are constant expressions, not function indexes
)

// readElements carries an element segment over, and returns its length.
func (m *module) readElements(r *reader) uint64 {
	mode := r.u32()
	if mode > elemInactive|elemExplicit|elemExpressions {
		refuse("an element segment is of the unknown kind %d", mode)
	}
	out := m.sections[secElement].add().u32(mode)
	if mode&elemInactive == 0 {
		if mode&elemExplicit != 0 {
			out.u32(r.index("table", len(m.tables)))
		}
		m.readConstant(r, out, i32)
	}
	element := byte(funcref)
	switch {
	case mode&(elemInactive|elemExplicit) == 0:
	case mode&elemExpressions != 0:
		element = r.refType()
		out.put(element)
	default:
		r.zero()
		out.put(0)
	}
	n := r.count()
	limit("elements", uint64(n), maxElements)
	out.u32(n)
	for range n {
		if mode&elemExpressions != 0 {
			m.readConstant(r, out, element)
		} else {
			out.u32(m.moved(m.readReference(r)))
		}
	}
	return uint64(n)
}

// readData only checks a data segment: the section is carried over whole.
func (m *module) readData(r *reader) {
	var scratch [32]byte
	offset := buffer(scratch[:0])
	switch mode := r.u32(); mode {
	case 0:
		m.readConstant(r, &offset, i32)
	case 1:
	case 2:
		r.u32()
		m.readConstant(r, &offset, i32)
	default:
		refuse("a data segment is of the unknown kind %d", mode)
	}
	r.take(r.u32())
}

// readReference reads the index of a function in a place that lets ref.func name it.
func (m *module) readReference(r *reader) uint32 {
	function := r.index("function", len(m.functions))
	m.referable[function] = true
	return function
}

// readConstant carries a constant expression of a type over. wazero lets some wrong ones pass.
func (m *module) readConstant(r *reader, out *buffer, want byte) {
	var got byte
	switch op := r.byte(); op {
	case opI32Const:
		got = i32
		out.put(op).signed(r.signed(32))
	case opI64Const:
		got = i64
		out.put(op).signed(r.signed(64))
	case opF32Const:
		got = f32
		out.put(op).put(r.take(4)...)
	case opF64Const:
		got = f64
		out.put(op).put(r.take(8)...)
	case opGlobalGet:
		index := r.index("imported global", m.importedGlobals)
		if g := m.globals[index]; !g.mutable {
			got = g.valueType
		}
		out.op(op, index)
	case opRefNull:
		got = r.refType()
		out.put(op, got)
	case opRefFunc:
		got = funcref
		out.op(op, m.moved(m.readReference(r)))
	case opVector:
		if r.u32() == vecConst {
			got = v128
			out.put(op, vecConst).put(r.take(16)...)
		}
	}
	if got != want {
		refuse("an expression is not a constant of the type %s", valueNames[want])
	}
	if r.byte() != opEnd {
		refuseFeature("extended constant expressions")
	}
	out.put(opEnd)
}
