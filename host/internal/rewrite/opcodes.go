package rewrite

import "slices"

const (
	opUnreachable  = 0x00
	opNop          = 0x01
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opElse         = 0x05
	opEnd          = 0x0b
	opBr           = 0x0c
	opBrIf         = 0x0d
	opBrTable      = 0x0e
	opReturn       = 0x0f
	opCall         = 0x10
	opCallIndirect = 0x11
	opDrop         = 0x1a
	opSelect       = 0x1b
	opSelectTyped  = 0x1c
	opLocalGet     = 0x20
	opLocalSet     = 0x21
	opLocalTee     = 0x22
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opTableGet     = 0x25
	opTableSet     = 0x26
	opFirstAccess  = 0x28 // i32.load
	opI32Load8U    = 0x2d
	opFirstStore   = 0x36
	opLastAccess   = 0x3e // i64.store32
	opMemorySize   = 0x3f
	opMemoryGrow   = 0x40
	opI32Const     = 0x41
	opI64Const     = 0x42
	opF32Const     = 0x43
	opF64Const     = 0x44
	opFirstNumeric = opI32Eqz
	opI32Eqz       = 0x45
	opI32Eq        = 0x46
	opI32LtS       = 0x48
	opI32LtU       = 0x49
	opI32GtU       = 0x4b
	opI32GeS       = 0x4e
	opI64Eqz       = 0x50
	opI64Eq        = 0x51
	opI32Add       = 0x6a
	opI32Sub       = 0x6b
	opI32Or        = 0x72
	opI32ShrU      = 0x76
	opI64Add       = 0x7c
	opI64Sub       = 0x7d
	opI32Wrap      = 0xa7
	opI64ExtendS   = 0xac
	opI64ExtendU   = 0xad
	opLastNumeric  = 0xc4 // i64.extend32_s
	opRefNull      = 0xd0
	opRefIsNull    = 0xd1
	opRefFunc      = 0xd2
	opMisc         = 0xfc
	opVector       = 0xfd
	opAtomic       = 0xfe
)

// An effect is what a plain instruction does to the stack: one that does not branch or call, and traps
// only by reaching past the memory.
type effect struct {
	plain, gives bool
	takes        int
	size         uint32 // of a load or a store
}

var effects = func() (all [256]effect) {
	set := func(takes int, gives bool, ranges ...int) {
		for i := 0; i < len(ranges); i += 2 {
			for op := ranges[i]; op <= ranges[i+1]; op++ {
				all[op] = effect{plain: true, takes: takes, gives: gives}
			}
		}
	}
	set(0, true, opGlobalGet, opGlobalGet, opF32Const, opF64Const)
	set(1, false, opDrop, opDrop, opGlobalSet, opGlobalSet)
	set(2, false, opFirstStore, opLastAccess)
	set(3, true, opSelect, opSelectTyped)
	// Of those on numbers, the gaps are for division, remainder, and truncation to an integer.
	set(2, true, opI32Eq, 0x6c, 0x71, 0x7e, 0x83, 0xa6)
	set(1, true, opFirstAccess, opFirstStore-1, opI32Eqz, opI32Eqz, opI64Eqz, opI64Eqz,
		0x67, 0x69, 0x79, 0x7b, 0x8b, 0x91, 0x99, 0x9f, 0xb2, opLastNumeric)
	for i, size := range []uint32{4, 8, 4, 8, 1, 1, 2, 2, 1, 1, 2, 2, 4, 4, 4, 8, 4, 8, 1, 2, 1, 2, 4} {
		all[opFirstAccess+i].size = size
	}
	return all
}()

// The instructions that follow opMisc. Those before these are the saturating truncations.
const (
	miscMemoryInit = iota + 8
	miscDataDrop
	miscMemoryCopy
	miscMemoryFill
	miscTableInit
	miscElemDrop
	miscTableCopy
	miscTableGrow
	miscTableSize
	miscTableFill
)

// The instructions that follow opVector, where their immediates change.
const (
	vecLastAccess      = 11
	vecConst           = 12
	vecShuffle         = 13
	vecFirstLane       = 21
	vecLastLane        = 34
	vecFirstLaneAccess = 84
	vecLastLaneAccess  = 91
	vecLastZeroLoad    = 93
	vecLast            = 255
)

var vecUnassigned = []uint32{
	154, 162, 165, 166, 175, 176, 178, 179, 180, 187, 194, 197, 198, 207, 208, 210, 211, 212, 226, 238,
}

func (f *function) vector() {
	op := f.in.u32()
	if op > vecLast || slices.Contains(vecUnassigned, op) {
		refuse("it uses the vector instruction %d, which is not in WebAssembly 2.0; build it without relaxed SIMD", op)
	}
	f.out.op(opVector, op)
	switch {
	case op <= vecLastAccess, op > vecLastLaneAccess && op <= vecLastZeroLoad:
		f.access()
	case op == vecConst, op == vecShuffle:
		f.out.put(f.in.take(16)...)
	case op >= vecFirstLane && op <= vecLastLane:
		f.out.put(f.in.byte())
	case op >= vecFirstLaneAccess && op <= vecLastLaneAccess:
		f.access()
		f.out.put(f.in.byte())
	}
}

// access carries over the alignment and offset of a load or store. It returns the offset, and where it stands.
func (f *function) access() (offset uint32, at int) {
	align := f.in.u32()
	if align > 4 {
		refuse("an alignment is larger than any value")
	}
	offset, at = f.in.u32(), len(*f.out.u32(align))
	f.out.u32(offset)
	f.unpaid += accessCost
	return offset, at
}

func refuseOpcode(op byte) {
	switch op {
	case 0x06, 0x07, 0x08, 0x09, 0x0a, 0x18, 0x19, 0x1f:
		refuseFeature("exceptions")
	case 0x12, 0x13:
		refuseFeature("tail calls")
	case opAtomic:
		refuseFeature("threads")
	}
	refuse("it uses the instruction 0x%02x, which is not in WebAssembly 2.0", op)
}

func refuseFeature(feature string) {
	refuse("it uses %s, which WebAssembly 2.0 does not have; build it without them", feature)
}
