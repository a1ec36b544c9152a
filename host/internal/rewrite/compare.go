package rewrite

// wazero joins a comparison and a branch only where nothing stands between them, and the Go compiler
// puts one or two tests for zero there. A comparison's opposite does the same in one instruction.

// opposites has, for eq, ne, lt_s, lt_u, gt_s, gt_u, le_s, le_u, ge_s and ge_u, the place of the other.
var opposites = [...]byte{1, 0, 8, 9, 6, 7, 4, 5, 2, 3}

// opposite returns the integer comparison that holds where op does not, or 0 if op is none.
func opposite(op byte) byte {
	for _, first := range [...]byte{opI32Eq, opI64Eq} {
		if place := int(op - first); place < len(opposites) {
			return first + opposites[place]
		}
	}
	return 0
}

// testZero writes i32.eqz or i64.eqz, as a comparison.
func (f *function) testZero(op byte, before recent) {
	last := len(f.out) - 1
	switch {
	case op == opI64Eqz && before.op == opI64ExtendU:
		f.out, last = f.out[:last], last-1
		fallthrough
	case op == opI32Eqz && opposite(before.op) != 0:
		f.out[last] = opposite(f.out[last])
	case op == opI32Eqz:
		f.out.put(opI32Const, 0, opI32Eq)
	default:
		f.out.put(opI64Const, 0, opI64Eq)
	}
	f.recent = recent{op: f.out[len(f.out)-1]}
}

// numeric writes any other instruction on numbers.
func (f *function) numeric(op byte, before recent) {
	f.out.put(op)
	if opposite(op) != 0 || op == opI64ExtendU && opposite(before.op) != 0 {
		f.recent = recent{op: op}
	}
}
