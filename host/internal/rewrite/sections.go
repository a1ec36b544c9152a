package rewrite

import "strings"

const (
	funcType = 0x60
	pageSize = 64 << 10
)

// read checks every section but the code, and carries its items over.
func (m *module) read() {
	limit("bytes of types", uint64(len(m.sections[secType].source)), maxTypeBytes)
	m.each(secType, "types", maxTypeBytes, m.copied(secType, m.readType))
	m.each(secImport, "imports", maxImports, m.copied(secImport, m.readImport))
	m.importedFunctions, m.importedGlobals = len(m.functions), len(m.globals)
	m.each(secFunction, "functions", maxFunctions, m.copied(secFunction, m.readFunction))
	m.each(secTable, "tables", maxTables, m.copied(secTable, m.readTable))
	m.each(secMemory, "memories", 1, m.copied(secMemory, m.readMemory))
	m.each(secGlobal, "globals", maxGlobals, m.readGlobal)
	m.each(secExport, "exports", maxExports, m.readExport)
	if source := m.sections[secStart].source; source != nil {
		r := within(source)
		m.start, m.HasStart = r.index("function", len(m.functions)), true
		r.end()
	}
	var elements uint64
	m.each(secElement, "element segments", maxSegments, func(r *reader) {
		elements += m.readElements(r)
		limit("elements", elements, maxElements)
	})
	segments := m.each(secData, "data segments", maxSegments, m.readData)
	if source := m.sections[secDataCount].source; source != nil {
		r := within(source)
		if r.u32() != segments {
			refuse("its count of data segments is wrong")
		}
		r.end()
	}
	m.work += uint64(len(m.sections[secType].source) + len(m.globals) + len(m.functions))
}

// each reads the items of a section, and returns how many there were.
func (m *module) each(id byte, what string, most uint64, item func(*reader)) uint32 {
	if m.sections[id].source == nil {
		return 0
	}
	r := within(m.sections[id].source)
	n := r.count()
	limit(what, uint64(n), most)
	for range n {
		item(r)
	}
	r.end()
	return n
}

// copied makes a reader of items that carries them over unchanged.
func (m *module) copied(id byte, item func(*reader)) func(*reader) {
	return func(r *reader) {
		from := r.rest
		item(r)
		m.sections[id].add().put(r.since(from)...)
	}
}

func (m *module) readType(r *reader) {
	if r.byte() != funcType {
		refuseFeature("garbage-collected types")
	}
	values := func() string {
		n := r.count()
		limit("parameters or results in one type", uint64(n), maxValues)
		from := r.rest
		for range n {
			r.valueType()
		}
		return string(r.since(from))
	}
	m.types = append(m.types, Signature{Params: values(), Results: values()})
}

func (m *module) readImport(r *reader) {
	e := Extern{Module: unreserved(r.name()), Name: r.name(), Kind: Kind(r.byte())}
	switch e.Kind {
	case Function:
		m.readFunction(r)
		e.Type = m.types[m.functions[len(m.functions)-1]]
	case Table:
		m.readTable(r)
	case Memory:
		m.readMemory(r)
	case Global:
		m.globals = append(m.globals, readGlobalType(r))
	default:
		refuse("an import is of the unknown kind %d", byte(e.Kind))
	}
	m.Imports = append(m.Imports, e)
}

func unreserved(name string) string {
	if strings.HasPrefix(name, Reserved) {
		refuse("it uses the name %q, and names that start with %q are the host's", name, Reserved)
	}
	return name
}

func (m *module) readFunction(r *reader) {
	m.functions = append(m.functions, r.index("type", len(m.types)))
}

// readLimits returns the initial size of a table or memory.
func readLimits(r *reader) uint64 {
	flags := r.byte()
	switch {
	case flags&^1 == 2:
		refuseFeature("threads")
	case flags > 1:
		refuseFeature("64-bit addresses")
	}
	initial := r.u32()
	if flags == 1 {
		r.u32()
	}
	return uint64(initial)
}

func (m *module) readTable(r *reader) {
	m.tables = append(m.tables, r.refType())
	m.tableEntries += readLimits(r)
	limit("table entries", m.tableEntries, MaxTableEntries)
}

func (m *module) readMemory(r *reader) {
	if m.Memory >= 0 {
		refuseFeature("several memories")
	}
	m.Memory = int64(readLimits(r)) * pageSize
}

func readGlobalType(r *reader) global {
	valueType, mutability := r.valueType(), r.byte()
	if mutability > 1 {
		refuse("a global is neither constant nor mutable")
	}
	return global{valueType, mutability == 1}
}

func (m *module) readGlobal(r *reader) {
	from := r.rest
	g := readGlobalType(r)
	m.globals = append(m.globals, g)
	m.readConstant(r, m.sections[secGlobal].add().put(r.since(from)...), g.valueType)
}

func (m *module) readExport(r *reader) {
	e := Extern{Name: unreserved(r.name()), Kind: Kind(r.byte())}
	var index uint32
	switch e.Kind {
	case Function:
		index = m.readReference(r)
		e.Type, e.Borrowed = m.types[m.functions[index]], int(index) < m.importedFunctions
		index = m.moved(index)
	case Table:
		index = r.index("table", len(m.tables))
	case Memory:
		index = r.u32()
	case Global:
		index = r.index("global", len(m.globals))
	default:
		refuse("an export is of the unknown kind %d", byte(e.Kind))
	}
	m.addExport(e.Name, e.Kind, index)
	m.Exports = append(m.Exports, e)
}
