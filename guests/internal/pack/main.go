// Pack compiles the invoice example into invoice.wasm.gz, in the folder guests. The archive's comment
// is a digest of the sources, by which a test knows a stale one whichever release of Go built it.
package main

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"go/scanner"
	"go/token"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const archive = "invoice.wasm.gz"

func main() {
	if err := pack(); err != nil {
		log.Fatal(err)
	}
}

func pack() error {
	digest, err := sourceDigest(".")
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "invoice")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	built := filepath.Join(dir, "invoice.wasm")
	if _, err := goWasm(".", "build", "-trimpath", "-buildvcs=false", "-buildmode=c-shared", "-o", built, "./invoice"); err != nil {
		return err
	}
	module, err := os.ReadFile(built)
	if err != nil {
		return err
	}
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	w.Comment = digest
	if _, err := w.Write(module); err != nil {
		return err
	}
	if err := w.Close(); err != nil {
		return err
	}
	return os.WriteFile(archive, packed.Bytes(), 0o644)
}

// sourceDigest covers the tokens of every file outside the standard library that goes into the
// module. So mending a comment does not add a megabyte to the repository.
func sourceDigest(guests string) (string, error) {
	const files = `{{if not .Standard}}{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`
	list, err := goWasm(guests, "list", "-deps", "-f", files, "./invoice")
	if err != nil {
		return "", err
	}
	digest := sha256.New()
	for path := range strings.Lines(string(list)) {
		source, err := os.ReadFile(strings.TrimSpace(path))
		if err != nil {
			return "", err
		}
		var s scanner.Scanner
		s.Init(token.NewFileSet().AddFile("", -1, len(source)), source, nil, scanner.ScanComments)
		for _, kind, text := s.Scan(); kind != token.EOF; _, kind, text = s.Scan() {
			if kind != token.COMMENT || strings.HasPrefix(text, "//go:") {
				fmt.Fprintln(digest, kind, text)
			}
		}
	}
	return fmt.Sprintf("sha256:%x", digest.Sum(nil)), nil
}

func goWasm(dir string, args ...string) ([]byte, error) {
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	cmd.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	return cmd.Output()
}
