// Package scaffold writes a handler project that stands alone: its SDK is copied in.
package scaffold

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"github.com/wasmworker/wasmworker/sdk"
)

// The suffix .tmpl keeps a file from being taken for a part of this repository. It is not copied.
//
//go:embed all:templates
var templates embed.FS

// sdkFolder is where a project has its copy of the SDK.
const sdkFolder = "wasmworker"

// Language is one that has an SDK.
type Language struct {
	Name     string
	Source   string // the handler's file in a project
	Compiler string // the program that the project's Makefile needs
	Install  string // how to get that program
}

// Languages lists them all.
var Languages = []Language{
	{"go", "main.go", "go", "install Go 1.26 or later from https://go.dev/dl"},
	{"rust", "src/lib.rs", "cargo", "install Rust from https://rustup.rs, then run: rustup target add wasm32-unknown-unknown"},
	{"c", "handler.c", "zig", "install Zig, which is also a C compiler, from https://ziglang.org/download, or set WASI_SDK_PATH to a wasi-sdk"},
	{"zig", "handler.zig", "zig", "install Zig 0.15 from https://ziglang.org/download"},
	{"assemblyscript", "handler.ts", "npm", "install Node.js 20 or later from https://nodejs.org"},
	{"js", "handler.js", "npm", "install Node.js 20 or later from https://nodejs.org"},
}

// Names returns the names of the languages, as a list in words.
func Names() string {
	var names []string
	for _, l := range Languages {
		names = append(names, l.Name)
	}
	return strings.Join(names, ", ")
}

// Find returns the language of that name.
func Find(name string) (Language, error) {
	for _, l := range Languages {
		if l.Name == name {
			return l, nil
		}
	}
	return Language{}, fmt.Errorf("there is no SDK for %q; choose from %s (js includes TypeScript), or build any WASI program", name, Names())
}

// Missing says how to install the compiler, or returns "" if it is there.
func (l Language) Missing() string {
	if _, err := exec.LookPath(l.Compiler); err == nil || l.Name == "c" && os.Getenv("WASI_SDK_PATH") != "" {
		return ""
	}
	return l.advice()
}

func (l Language) advice() string { return l.Compiler + " is not on the PATH; " + l.Install }

// ErrExists reports that a project would have replaced a file.
var ErrExists = errors.New("already exists")

// Write writes a project into dir, which it makes if need be. If any of the project's files is already
// there, it writes none.
func (l Language) Write(dir string) error {
	files, err := l.files()
	if err != nil {
		return err
	}
	for _, f := range files {
		if _, err := os.Lstat(filepath.Join(dir, f.name)); err == nil {
			return fmt.Errorf("%s %w; choose a new or empty folder", filepath.Join(dir, f.name), ErrExists)
		}
	}
	for _, f := range files {
		target := filepath.Join(dir, f.name)
		if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(target, f.content, 0o666); err != nil {
			return err
		}
	}
	return nil
}

type file struct {
	name    string
	content []byte
}

func (l Language) files() (files []file, err error) {
	add := func(from fs.FS, root, to string) error {
		return fs.WalkDir(from, root, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || strings.HasSuffix(name, "_test.go") {
				return err
			}
			content, err := fs.ReadFile(from, name)
			name = path.Join(to, strings.TrimSuffix(strings.TrimPrefix(name, root), ".tmpl"))
			files = append(files, file{name, bytes.ReplaceAll(content, []byte("@ADVICE@"), []byte(l.advice()))})
			return err
		})
	}
	err = errors.Join(add(templates, "templates/all", ""), add(templates, "templates/"+l.Name, ""), add(sdk.Files, l.Name, sdkFolder))
	if err == nil && l.Name == "assemblyscript" { // its tests run in Node too
		err = add(sdk.Files, "js/testing.js", sdkFolder+"/testing.js")
	}
	return files, err
}
