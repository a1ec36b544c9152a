// Package rewrite changes a WebAssembly 2.0 module so that it can be stopped, bounded and reset.
//
// The rewritten module counts its own work and calls the host when its fuel runs out, does bulk
// operations in chunks, reports what a reset cannot undo, and leaves its start function to the host.
//
// Rewrite checks structure, sizes and indexes, and leaves types to the compiler's validator: each
// change keeps a valid module valid and an invalid one invalid. Instructions are written anew in
// their shortest encoding, so that the compiler cannot read other instructions than were metered.
package rewrite

import (
	"bytes"
	"errors"
	"fmt"
)

// Reserved starts each name that the rewriter adds. A module that uses it is refused.
const Reserved = "wasmworker:"

// What a rewritten module imports and exports beyond the original.
const (
	MeterModule  = Reserved + "host"
	MeterName    = "meter"            // () -> i32: called when fuel runs out, returns more
	ExportFuel   = Reserved + "fuel"  // a mutable i32
	ExportFlags  = Reserved + "flags" // a mutable i32 that collects the Flag bits
	ExportStart  = Reserved + "start" // the start function, if there is one
	exportGlobal = Reserved + "global"
)

// The bits of the global ExportFlags.
const (
	FlagChanged = 1 << iota // state changed that is neither in memory nor in Module.Globals
	FlagRefused             // a memory or a table was not allowed to grow
)

// Header is how every module starts.
const Header = "\x00asm\x01\x00\x00\x00"

// ErrTruncated reports a module that ends too early.
var ErrTruncated = errors.New("it ends too early")

// Module is a rewritten module, with what the original declares.
type Module struct {
	Wasm     []byte
	Outline  []byte // the same with nothing in its functions, which is quick to validate
	Imports  []Extern
	Exports  []Extern
	Globals  []string // the exports that hold the mutable numeric globals
	HasStart bool
	Memory   int64 // bytes that it starts with, or -1 if it has no memory
	Tiny     bool  // too small, by every measure, to be costly to compile
	Names    Names
}

// Extern is an import or an export.
type Extern struct {
	Module, Name string
	Kind         Kind
	Type         Signature // of a function
	Borrowed     bool      // an exported function is one that the module imports
}

// Kind is what an Extern is.
type Kind byte

// The kinds.
const (
	Function Kind = iota
	Table
	Memory
	Global
)

func (k Kind) String() string { return [...]string{"function", "table", "memory", "global"}[k] }

// Signature is the type of a function, with one byte a value, as the binary format has them.
type Signature struct{ Params, Results string }

func (s Signature) String() string {
	list := func(values string) []byte {
		names := make([][]byte, len(values))
		for i := range names {
			names[i] = []byte(valueNames[values[i]])
		}
		return bytes.Join(names, []byte(", "))
	}
	if s.Results == "" {
		return fmt.Sprintf("(%s)", list(s.Params))
	}
	return fmt.Sprintf("(%s) -> %s", list(s.Params), list(s.Results))
}

// Rewrite rewrites a module. The result shares no memory with it.
func Rewrite(wasm []byte) (rewritten *Module, err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case refusal:
			err = r.error
		default:
			panic(r)
		}
	}()
	if len(wasm) > MaxSize {
		refuse("it has %d bytes, and the limit is %d", len(wasm), MaxSize)
	}
	file := &reader{rest: wasm, short: ErrTruncated}
	if string(file.take(uint32(len(Header)))) != Header {
		refuse("it does not start as a WebAssembly module does")
	}
	m := newModule()
	m.split(file)
	m.read()
	m.addState()
	m.rewriteCode()
	m.Tiny = len(m.sections[secCode].source) <= tinyCode && m.work <= tinyWork
	m.Wasm = m.assemble()
	m.emptyCode()
	m.Outline = m.assemble()
	result := m.Module // a copy, which lets the rest be collected
	return &result, nil
}

// A refusal unwinds from wherever a module is found wanting to Rewrite.
type refusal struct{ error }

func refuse(format string, args ...any) { panic(refusal{fmt.Errorf(format, args...)}) }
