package host

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/host/internal/rewrite"
	"github.com/wasmworker/wasmworker/host/internal/wasi"
)

// Each error here is all that the author of a module gets to see, so it gives the cause and the fix.

const goBuild = "GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared"

var errTruncated = errors.New("the module is truncated; build or copy it again")

// checkFormat tells what a file is, if it is not a core module in the binary format.
func checkFormat(file []byte) error {
	starts := func(prefixes ...string) bool {
		text := bytes.TrimLeft(file[:min(len(file), 1024)], " \t\r\n\ufeff")
		return slices.ContainsFunc(prefixes, func(p string) bool { return bytes.HasPrefix(text, []byte(p)) })
	}
	switch {
	case len(file) == 0:
		return errors.New("the module is an empty file; build or copy it again")
	case len(file) > MaxModuleSize:
		return fmt.Errorf("the module is larger than the limit of %s; strip its debug information", formatBytes(MaxModuleSize))
	case bytes.HasPrefix(file, []byte(rewrite.Header)):
		return nil
	case len(file) < len(rewrite.Header) && string(file) == rewrite.Header[:len(file)]:
		return errTruncated
	case starts("\x00asm") && len(file) >= 8 && file[6] == 1:
		return errors.New("the file is a WASI 0.2 component, not a core module; build for WASI preview 1 (wasm32-wasip1)")
	case starts("\x00asm"):
		return errors.New("the module is in an unknown version of the binary format; build it again for WebAssembly 2.0")
	case starts("(", ";;"):
		return errors.New("the file is WebAssembly text (.wat), not a binary module; assemble it with wat2wasm")
	case starts("\x7fELF", "MZ", "\xcf\xfa\xed\xfe"):
		return errors.New("the file is a native program, not WebAssembly; build it for wasm32-wasip1 (Go: " + goBuild + ")")
	case starts("!<arch>"):
		return errors.New("the file is a library archive, not WebAssembly; build a program (Go: package main)")
	case starts("\x1f\x8b"):
		return errors.New("the file is compressed with gzip, not a WebAssembly module; unpack it")
	}
	return errors.New("the file is not a WebAssembly module; give the .wasm file that the compiler wrote")
}

func checkMemory(initial, limit int64) error {
	if initial > limit {
		return fmt.Errorf("the module starts with %s of memory, above the limit of %s; raise memory",
			formatBytes(initial), formatBytes(limit))
	}
	return nil
}

// A shape is how a module is called.
type shape struct {
	command      bool
	main         string   // the export that handles a message
	initialisers []string // the exports to call first, in order
	reseeds      bool
	imports      []string
}

var exportTypes = map[string]rewrite.Signature{
	abi.ExportHandle:     signature("i", "i"),
	abi.ExportReseed:     signature("", "i"),
	abi.ExportInitialize: signature("", ""),
	abi.ExportStart:      signature("", ""),
}

func shapeOf(m *rewrite.Module) (s shape, err error) {
	// What a module was built for explains more than the first import that is missing.
	for _, e := range slices.Concat(m.Imports, m.Exports) {
		if err := checkTarget(e); err != nil {
			return s, err
		}
	}
	for _, e := range m.Imports {
		if err := checkImport(e); err != nil {
			return s, err
		}
		s.imports = append(s.imports, e.Module+"."+e.Name)
	}
	slices.Sort(s.imports)
	s.imports = slices.Compact(s.imports)

	has := map[string]bool{}
	for _, e := range m.Exports {
		if want, known := exportTypes[e.Name]; known {
			if err := checkType("exports "+e.Name, e, want); err != nil {
				return s, err
			}
			has[e.Name] = true
		} else if e.Name == abi.ExportMemory {
			has[e.Name] = e.Kind == rewrite.Memory
		}
	}
	if m.HasStart {
		s.initialisers = []string{rewrite.ExportStart}
	}
	switch {
	case has[abi.ExportHandle] && has[abi.ExportStart] && !has[abi.ExportInitialize]:
		return s, fmt.Errorf("the module has a handler but was built as a program, with %s and no %s; build it as a library "+
			"(Go: %s; Rust: crate-type cdylib; C: -mexec-model=reactor)", abi.ExportStart, abi.ExportInitialize, goBuild)
	case has[abi.ExportHandle]:
		s.main, s.reseeds = abi.ExportHandle, has[abi.ExportReseed]
		if has[abi.ExportInitialize] {
			s.initialisers = append(s.initialisers, abi.ExportInitialize)
		}
	case has[abi.ExportStart]:
		s.main, s.command = abi.ExportStart, true
	default:
		return s, fmt.Errorf("the module exports neither %s nor %s; register a handler with an SDK, or build a WASI program",
			abi.ExportHandle, abi.ExportStart)
	}
	if !has[abi.ExportMemory] && (m.Memory >= 0 || !s.command) {
		return s, fmt.Errorf("the module does not export its memory as %q; link it with --export-memory", abi.ExportMemory)
	}
	return s, nil
}

// checkTarget knows other hosts by the names that a module shares with them.
func checkTarget(e rewrite.Extern) error {
	const browser = "the module was built for a browser (%s); %s"
	newer := func(name, prefix string) bool {
		version, ok := strings.CutPrefix(name, prefix)
		return ok && version != "" && version != "1" && strings.Trim(version, "0123456789") == ""
	}
	imported := e.Module != ""
	switch {
	case newer(e.Module, "wasmworker_v"), newer(e.Name, "wasmworker_handle_v"):
		return fmt.Errorf("the module needs a newer ABI than v1 (it uses %.60q); upgrade wasmworker, or use an older SDK",
			strings.TrimPrefix(e.Module+"."+e.Name, "."))
	case e.Module == "gojs", e.Module == "go":
		return fmt.Errorf(browser, "GOOS=js", "build it with "+goBuild)
	case imported && (strings.Contains(e.Module+e.Name, "__wbindgen") || strings.HasPrefix(e.Name, "__wbg_") || e.Module == "wbg"):
		return fmt.Errorf(browser, "wasm-bindgen", "remove the crates and features that need JavaScript, or build for wasm32-wasip1")
	case imported && (strings.Contains(e.Name, "emscripten") || strings.HasPrefix(e.Name, "__syscall_") || e.Module == "a"):
		return fmt.Errorf(browser, "Emscripten", "build it with wasi-sdk, or with zig cc -target wasm32-wasi")
	case strings.HasPrefix(e.Module, "wasi:"):
		return fmt.Errorf("the module is part of a WASI 0.2 component (it imports %.60q); build for WASI preview 1 (wasm32-wasip1)", e.Module)
	case e.Module == "wasi_unstable":
		return errors.New("the module uses WASI preview 0; build it with a newer toolchain, for wasm32-wasip1")
	case e.Module == "env" && e.Name == "abort":
		return errors.New("the module imports env.abort, which only a JavaScript host has; build AssemblyScript with the SDK, or with --use abort=")
	}
	return nil
}

func checkImport(e rewrite.Extern) error {
	name := fmt.Sprintf("%.100q", e.Module+"."+e.Name)
	f, known := imports[e.Module][e.Name]
	switch {
	case known:
		return checkType("imports "+name, e, f.signature())
	case e.Kind != rewrite.Function:
		return fmt.Errorf("the module imports the %s %s, and the host provides only functions; link it so that it defines its own", e.Kind, name)
	case e.Module == abi.ImportModule:
		return fmt.Errorf("the module imports %s, which this host does not have; check the spelling, or upgrade wasmworker", name)
	}
	return fmt.Errorf("the module imports %s, which the host does not provide; link in its definition, and import only from %s and %s",
		name, abi.ImportModule, wasi.ModuleName)
}

func checkType(use string, e rewrite.Extern, want rewrite.Signature) error {
	switch {
	case e.Kind != rewrite.Function:
		return fmt.Errorf("the module %s as a %s; it must be a function with the signature %s", use, e.Kind, want)
	case e.Borrowed:
		return fmt.Errorf("the module %s, which it only imports; it must define that function itself", use)
	case e.Type != want:
		return fmt.Errorf("the module %s with the signature %.100s; it must be %s", use, e.Type, want)
	}
	return nil
}
