package rewrite

// A label is an open block, loop or if.
type label struct {
	op       byte
	void     bool      // it takes and gives no values
	deferred int       // meter.deferred inside it
	entered  int       // of an if: meter.unpaid where it starts, until its else has taken that over
	joined   int       // the most that is unpaid on a branch to its end
	dispatch *dispatch // of a loop that starts with a jump table
	target   *dispatch // of a block between such a loop and its table
}

func (f *function) label(depth uint32) *label { return &f.labels[len(f.labels)-1-int(depth)] }

func (f *function) open(op byte) {
	limit("nested blocks", uint64(len(f.labels)), maxNesting)
	l := label{op: op}
	switch op {
	case opLoop:
		f.enterLoop()
	case opIf:
		l.entered = f.unpaid
	}
	l.deferred = f.deferred
	f.out.put(op)
	f.merges++

	from := f.in.rest
	switch first := f.in.byte(); {
	case first == void, valueNames[first] != "":
		l.void = first == void
		f.out.put(first)
	default:
		f.in.rest = from
		index := f.in.signed(33)
		if index < 0 || index >= int64(len(f.types)) {
			refuse("a block has the type %d, which does not exist", index)
		}
		f.out.signed(index)
		f.pass(f.types[index])
	}
	if op == opLoop && l.void {
		l.dispatch = findDispatch(f.in)
		f.starting = l.dispatch
	} else if d := f.starting; d != nil {
		l.target = d
		if d.open++; d.open == d.blocks {
			f.starting = nil
			f.shortcut(d)
		}
	}
	f.labels = append(f.labels, l)
}

func (f *function) otherwise() {
	l := f.label(0)
	if l.op != opIf {
		refuse("an else has no if")
	}
	l.op, l.joined = opElse, max(l.joined, f.unpaid)
	f.unpaid, l.entered = l.entered, 0
	f.out.put(opElse)
}

func (f *function) close() {
	l := *f.label(0)
	f.labels = f.labels[:len(f.labels)-1]
	f.out.put(opEnd)
	f.unpaid = max(f.unpaid, l.joined, l.entered)
	if len(f.labels) == 0 {
		return
	}
	outer := f.label(0)
	f.unpaid, f.deferred = f.owed(outer), outer.deferred
	if l.target != nil {
		l.target.open--
	}
}

// branch writes an unconditional branch.
func (f *function) branch(depth uint32) {
	if l := f.label(depth); l.op == opLoop {
		f.chargeTurn(l, depth)
	} else {
		l.joined = max(l.joined, f.owed(l))
		f.out.op(opBr, depth)
	}
	f.unpaid = 0
}

func (f *function) branchIf(depth uint32) {
	l := f.label(depth)
	if l.op == opLoop && l.void {
		f.out.put(opIf, void)
		f.chargeTurn(l, depth+1)
		f.out.put(opEnd)
		return
	}
	if l.op == opLoop {
		f.charge(&f.out, f.turnCost(l))
	}
	l.joined = max(l.joined, f.owed(l))
	f.out.op(opBrIf, depth)
}

func (f *function) branchTable() {
	n := f.in.count()
	entries := f.in
	cost := 0
	for range n + 1 {
		if l := f.label(f.in.index("label", len(f.labels))); l.op == opLoop {
			cost = max(cost, f.turnCost(l))
		} else {
			l.joined = max(l.joined, f.owed(l))
		}
	}
	if cost > 0 {
		f.charge(&f.out, cost)
	}
	f.out.op(opBrTable, n)
	for range n + 1 {
		f.out.u32(entries.u32())
	}
	f.unpaid = 0
}
