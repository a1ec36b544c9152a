package rewrite

// A function is the state of the rewrite of one body.
type function struct {
	*module
	meter
	stretch
	in     reader
	out    buffer
	labels []label
	locals int

	recent   recent
	starting *dispatch // the one whose blocks are being opened
}

// rewriteCode rewrites every function body.
func (m *module) rewriteCode() {
	code := &m.sections[secCode]
	code.items = make(buffer, 0, len(code.source)+len(code.source)/3)
	defined := m.functions[m.importedFunctions:]
	f := new(function)
	m.each(secCode, "functions", maxFunctions, func(r *reader) {
		if int(code.count) == len(defined) {
			refuse("it has more function bodies than functions")
		}
		body := r.take(r.u32())
		limit("bytes in one function", uint64(len(body)), maxBodyBytes)
		*f = function{module: m, in: *within(body), out: f.out[:0], labels: f.labels[:0], stretch: f.stretch}
		head := f.rewrite(m.types[defined[code.count]])
		code.add().u32(uint32(len(head) + len(f.out))).put(head...).put(f.out...)
		limit("bytes of code once it is metered", uint64(len(code.items)), maxRewrittenCode)
	})
	if int(code.count) != len(defined) {
		refuse("it has functions without a body, so it may be cut short")
	}
	code.count += m.helperCode.count
	code.items.put(m.helperCode.items...)
}

// rewrite leaves the new body in f.out, and returns what goes before it.
func (f *function) rewrite(s Signature) (head buffer) {
	f.locals = len(s.Params)
	groups := f.in.count()
	head.u32(groups + 1) // the last is for the bases
	for range groups {
		n := f.in.u32()
		limit("locals in one function", uint64(f.locals)+uint64(n), maxLocals)
		f.locals += int(n)
		head.u32(n).put(f.in.valueType())
	}
	f.module.locals += uint64(f.locals)
	f.work += uint64(f.locals)
	limit("locals", f.module.locals, maxTotalLocals)
	f.beginStretches()

	// The body becomes a block, which takes over the function's label: so every way out but a trap
	// passes the charge that follows it.
	switch len(s.Results) {
	case 0:
		f.out.put(opBlock, void)
	case 1:
		f.out.put(opBlock, s.Results[0])
	default:
		f.out.put(opBlock).signed(int64(f.addType(Signature{Results: s.Results})))
	}
	f.labels = append(f.labels, label{op: opBlock})
	for len(f.labels) > 0 {
		f.instruction()
	}
	f.in.end()
	head.u32(uint32(f.bases)).put(i32)
	f.chargeExit()
	f.chargeEntry(&head)
	return head
}

func (f *function) instruction() {
	if f.unpaid >= maxUnpaid {
		f.endStretch()
		f.settle()
		f.recent = recent{}
	}
	f.unpaid++
	f.values++
	in, out := &f.in, &f.out
	before := f.recent
	f.recent = recent{}

	var immediate uint32
	op := in.byte()
	switch op {
	case opBlock, opLoop, opIf:
		f.open(op)
	case opElse:
		f.otherwise()
	case opEnd:
		f.close()
	case opBr:
		f.branch(f.thread(before, in.index("label", len(f.labels))))
	case opReturn:
		f.branch(uint32(len(f.labels) - 1))
	case opBrIf:
		f.branchIf(in.index("label", len(f.labels)))
	case opBrTable:
		f.branchTable()
	case opUnreachable:
		out.put(op)
		f.unpaid = 0
	case opCall:
		callee := in.index("function", len(f.functions))
		out.op(op, f.moved(callee))
		f.call(f.types[f.functions[callee]])
	case opCallIndirect:
		signature := in.index("type", len(f.types))
		out.op(op, signature).u32(in.index("table", len(f.tables)))
		f.call(f.types[signature])
	case opLocalGet, opLocalSet, opLocalTee:
		immediate = in.index("local", f.locals)
		out.op(op, immediate)
		if op == opLocalSet && before.op == opI32Const {
			f.recent = recent{op, before.value, immediate}
		}
	case opGlobalGet, opGlobalSet:
		index := in.index("global", len(f.globals))
		if op == opGlobalSet && !f.globals[index].hostCanRestore() {
			f.flag(out, FlagChanged)
		}
		out.op(op, index)
	case opTableGet:
		out.op(op, in.index("table", len(f.tables)))
	case opTableSet:
		f.flag(out, FlagChanged).op(op, in.index("table", len(f.tables)))
		f.unpaid += accessCost
	case opMemorySize:
		in.zero()
		out.put(op, 0)
	case opMemoryGrow:
		in.zero()
		out.op(opCall, f.memoryGrow())
	case opI32Const:
		value := in.signed(32)
		out.put(op).signed(value)
		immediate = uint32(value)
		f.recent = recent{op: op, value: immediate}
	case opI64Const:
		value := in.signed(64)
		out.put(op).signed(value)
		immediate = uint32(value)
	case opI32Eqz, opI64Eqz:
		f.testZero(op, before)
	case opF32Const:
		out.put(op).put(in.take(4)...)
	case opF64Const:
		out.put(op).put(in.take(8)...)
	case opSelectTyped:
		if in.u32() != 1 {
			refuse("a select has other than one type")
		}
		out.put(op, 1, in.valueType())
	case opRefNull:
		out.put(op, in.refType())
	case opRefFunc:
		out.op(opGlobalGet, f.reference(in.index("function", len(f.functions))))
	case opMisc:
		f.misc(before)
	case opVector:
		f.vector()
	case opNop, opDrop, opSelect, opRefIsNull:
		out.put(op)
	default:
		switch {
		case op >= opFirstAccess && op <= opLastAccess:
			out.put(op)
			offset, at := f.access()
			f.noteAccess(op, offset, at)
		case op >= opFirstNumeric && op <= opLastNumeric:
			f.numeric(op, before)
		default:
			refuseOpcode(op)
		}
	}
	f.follow(op, immediate)
}

// flag writes code that sets a bit of ExportFlags.
func (m *module) flag(out *buffer, bit int) *buffer {
	return out.op(opGlobalGet, m.flags).constant(bit).put(opI32Or).op(opGlobalSet, m.flags)
}

// reference returns a constant global that holds ref.func of a function. The instruction itself
// allocates each time it runs, and nothing frees that while the instance lives.
func (m *module) reference(function uint32) uint32 {
	index, ok := m.references[function]
	if !ok {
		if !m.referable[function] {
			refuse("it takes a reference to function %d, which it does not declare", function)
		}
		index = m.addGlobal(funcref, false, *new(buffer).op(opRefFunc, m.moved(function)))
		m.references[function] = index
	}
	return index
}
