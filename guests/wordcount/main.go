// Wordcount is a plain WASI command, with no SDK: it reads a text from stdin and writes the count of
// each word as JSON. It runs the same in a shell as in a worker with `payload: bytes`.
//
//	GOOS=wasip1 GOARCH=wasm go build -o wordcount.wasm ./guests/wordcount
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The exit statuses that are verdicts. 0 acknowledges, and any other is a crash.
const (
	deadLetter = 65
	retry      = 75
)

func main() {
	text, err := io.ReadAll(os.Stdin)
	if err != nil {
		exit(retry, err)
	}
	if !utf8.Valid(text) {
		exit(deadLetter, "the payload is not UTF-8 text")
	}
	counts := map[string]int{}
	for word := range strings.FieldsFuncSeq(string(text), separates) {
		counts[strings.ToLower(word)]++
	}
	if err := json.NewEncoder(os.Stdout).Encode(counts); err != nil {
		exit(retry, err)
	}
}

func separates(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) }

func exit(status int, description any) {
	fmt.Fprintln(os.Stderr, description)
	os.Exit(status)
}
