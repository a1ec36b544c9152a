package rewrite

import (
	"slices"
	"strconv"
)

// The sections.
const (
	secCustom = iota
	secType
	secImport
	secFunction
	secTable
	secMemory
	secGlobal
	secExport
	secStart
	secElement
	secCode
	secData
	secDataCount
	secTag
)

var sectionOrder = []byte{
	secType, secImport, secFunction, secTable, secMemory, secGlobal, secExport, secStart, secElement,
	secDataCount, secCode, secData,
}

// A section is a vector: the original's bytes, and the items of the rewritten one.
type section struct {
	source []byte // nil if the original has no such section
	count  uint32
	items  buffer
}

// add counts one more item, which the caller writes to the result.
func (s *section) add() *buffer {
	s.count++
	return &s.items
}

type global struct {
	valueType byte
	mutable   bool
}

// hostCanRestore says whether the global's value is 64 bits that mean the same in every instance.
func (g global) hostCanRestore() bool { return g.valueType >= f64 }

// A module is the state of one rewrite. Its index spaces are the original's. Everything that is
// added goes at the end of its space, except the meter's import, which moves defined functions by one.
type module struct {
	Module
	sections [secTag]section

	types             []Signature
	functions         []uint32 // the type of each
	tables            []byte   // the element type of each
	globals           []global
	importedFunctions int
	importedGlobals   int
	tableEntries      uint64
	referable         map[uint32]bool // the functions that ref.func may name
	start             uint32
	locals            uint64 // in all functions
	work              uint64 // a count of what the compiler's effort grows with, besides code

	fuel, flags, tableRoom uint32 // added globals
	refuel                 uint32 // an added function
	addedTypes             map[Signature]uint32
	references             map[uint32]uint32 // the added global that holds each ref.func
	helpers                map[string]uint32 // the added function that stands for each instruction
	helperCode             section
}

func newModule() *module {
	return &module{
		Module:     Module{Memory: -1},
		referable:  map[uint32]bool{},
		addedTypes: map[Signature]uint32{},
		references: map[uint32]uint32{},
		helpers:    map[string]uint32{},
	}
}

// split finds the sections. Custom ones are dropped: DWARF would be wrong, and names stay with the host.
func (m *module) split(file *reader) {
	var names []byte
	for last := -1; len(file.rest) > 0; {
		id := file.byte()
		source := file.take(file.u32())
		if id == secCustom {
			if r := within(source); r.name() == "name" {
				names = r.rest
			}
			continue
		}
		if id == secTag {
			refuseFeature("exceptions")
		}
		place := slices.Index(sectionOrder, id)
		if place <= last {
			refuse("section %d is unknown, repeated or out of order", id)
		}
		last, m.sections[id].source = place, source
	}
	m.Names.Entries = readNames(names)
}

// moved returns the index that a function of the original has in the rewritten module.
func (m *module) moved(function uint32) uint32 {
	if int(function) < m.importedFunctions {
		return function
	}
	return function + 1
}

// addState adds what the host needs to meter, start and reset the module.
func (m *module) addState() {
	m.Names.Meter, m.Names.Functions = uint32(m.importedFunctions), uint32(len(m.functions))
	m.sections[secImport].add().name(MeterModule).name(MeterName).
		op(byte(Function), m.addType(Signature{Results: types(i32)}))

	m.fuel = m.addGlobal(i32, true, *new(buffer).constant(0))
	m.flags = m.addGlobal(i32, true, *new(buffer).constant(0))
	m.tableRoom = m.addGlobal(i32, true, *new(buffer).constant(MaxTableEntries - int(m.tableEntries)))
	m.addExport(ExportFuel, Global, m.fuel)
	m.addExport(ExportFlags, Global, m.flags)
	for i, g := range m.globals {
		if g.mutable && g.hostCanRestore() {
			name := exportGlobal + strconv.Itoa(i)
			m.Globals = append(m.Globals, name)
			m.addExport(name, Global, uint32(i))
		}
	}

	m.refuel = m.addFunction(Signature{}, *new(buffer).op(opCall, m.Names.Meter).op(opGlobalSet, m.fuel))
	if m.HasStart {
		// Exporting the function itself would let ref.func name it.
		m.addExport(ExportStart, Function, m.addFunction(Signature{}, *new(buffer).op(opCall, m.moved(m.start))))
	}
}

func types(values ...byte) string { return string(values) }

func (m *module) addType(s Signature) uint32 {
	index, ok := m.addedTypes[s]
	if !ok {
		index = m.sections[secType].count
		m.sections[secType].add().put(funcType).name(s.Params).name(s.Results)
		m.addedTypes[s] = index
	}
	return index
}

func (m *module) addGlobal(valueType byte, mutable bool, value buffer) uint32 {
	index := uint32(m.importedGlobals) + m.sections[secGlobal].count
	limit("globals and function references", uint64(index), 2*maxGlobals)
	mutability := byte(0)
	if mutable {
		mutability = 1
	}
	m.sections[secGlobal].add().put(valueType, mutability).put(value...).put(opEnd)
	return index
}

func (m *module) addExport(name string, kind Kind, index uint32) {
	m.sections[secExport].add().name(name).op(byte(kind), index)
}

// addFunction adds a function that has no locals but its parameters.
func (m *module) addFunction(s Signature, code buffer) uint32 {
	index := uint32(len(m.functions)) + 1 + m.helperCode.count
	m.sections[secFunction].add().u32(m.addType(s))
	m.helperCode.add().u32(uint32(len(code)) + 2).put(0).put(code...).put(opEnd)
	return index
}

// emptyCode leaves each function a body that fits any type.
func (m *module) emptyCode() {
	code := &m.sections[secCode]
	code.items = slices.Repeat(buffer{3, 0, opUnreachable, opEnd}, int(code.count))
}

func (m *module) assemble() []byte {
	size := len(Header)
	for _, s := range m.sections {
		size += len(s.items) + 11
	}
	out := append(make(buffer, 0, size+len(m.sections[secData].source)), Header...)
	for _, id := range sectionOrder {
		switch s := &m.sections[id]; {
		case s.count > 0:
			count := *new(buffer).u32(s.count)
			out.op(id, uint32(len(count)+len(s.items))).put(count...).put(s.items...)
		case s.source != nil && (id == secData || id == secDataCount):
			out.op(id, uint32(len(s.source))).put(s.source...)
		}
	}
	return out
}
