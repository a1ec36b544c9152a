package rewrite

// Fuel is counted in instructions, with more for those that can take long.
const (
	// accessCost is added for a load or store, which may fault in a page.
	accessCost = 3
	// maxUnpaid is how far any path runs before it meets a charge.
	maxUnpaid = 500
	// frameBytesPerFuel bounds how far the stack grows between two calls of the meter.
	frameBytesPerFuel = 1024
)

// A meter follows, for the place in a function that is being rewritten, the most work that any path to
// it has done and not paid for. Work is paid for after it is done: on each branch back to a loop,
// when the function returns, and wherever maxUnpaid has built up. So the charges never fall behind by
// more than a constant for each function on the stack, and a function that calls pays that on entry.
type meter struct {
	unpaid   int // since the start of the innermost loop, or the last charge
	deferred int // before the open loops: it is paid for after them, not on each of their turns
	atCalls  int // the most that is outstanding at a call; zero in a function that makes none

	values, merges int // what the native frame grows with
}

// owed returns what is unpaid on a branch to a label.
func (f *function) owed(l *label) int { return f.unpaid + f.deferred - l.deferred }

// turnCost returns the price of a branch back to a loop, which may have to move every local.
func (f *function) turnCost(l *label) int { return f.owed(l) + f.locals/16 }

func (f *function) enterLoop() {
	if f.deferred+f.unpaid > maxUnpaid && f.unpaid > 1 {
		f.settle()
	}
	f.deferred, f.unpaid = f.deferred+f.unpaid, 0
}

// pass accounts for the values that a block or call takes and gives.
func (f *function) pass(s Signature) {
	f.unpaid += len(s.Params) + len(s.Results)
	f.values += len(s.Params) + len(s.Results)
	limit("values in one function", uint64(f.values), maxBodyValues)
}

func (f *function) call(s Signature) {
	f.pass(s)
	f.atCalls = max(f.atCalls, f.unpaid+f.deferred)
}

func (f *function) settle() {
	f.charge(&f.out, f.unpaid)
	f.unpaid = 0
}

// spend writes code that takes from the fuel, and leaves what remains and a zero to compare it with.
func (m *module) spend(out *buffer, cost int) *buffer {
	return out.op(opGlobalGet, m.fuel).constant(cost).put(opI32Sub).op(opGlobalSet, m.fuel).
		op(opGlobalGet, m.fuel).constant(0)
}

func (m *module) charge(out *buffer, cost int) {
	m.spend(out, cost).put(opI32LtS, opIf, void).op(opCall, m.refuel).put(opEnd)
}

// chargeTurn writes a branch back to a loop. With fuel left it is one conditional jump.
func (f *function) chargeTurn(l *label, depth uint32) {
	f.spend(&f.out, f.turnCost(l)).put(opI32GeS).op(opBrIf, depth).op(opCall, f.refuel).op(opBr, depth)
}

func (f *function) chargeExit() {
	f.spend(&f.out, f.unpaid).put(opI32GeS).op(opBrIf, 0).op(opCall, f.refuel).put(opEnd)
}

// chargeEntry makes a function that calls pay for the stack that it takes, so that the host, which
// looks at the stack whenever fuel runs out, sees it grow in small steps. The size of a native frame
// is not known here, so this prices the largest that it could be: a slot for every value, and for
// every local wherever paths merge.
func (f *function) chargeEntry(head *buffer) {
	if f.atCalls > 0 {
		frame := 16 * (int64(f.values) + int64(f.locals)*int64(f.merges+1))
		f.charge(head, f.atCalls+int(min(frame/frameBytesPerFuel, 1<<24)))
	}
}
