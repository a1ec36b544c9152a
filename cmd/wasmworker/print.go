package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

// A printer writes results, for people or as JSON. Its first write error is returned by flush.
type printer struct {
	w       *bufio.Writer
	json    *bool
	encoder *json.Encoder
	columns *tabwriter.Writer
	err     error
}

func newPrinter(w io.Writer, asJSON *bool) *printer {
	p := &printer{w: bufio.NewWriterSize(w, 64<<10), json: asJSON}
	p.encoder = json.NewEncoder(p.w)
	p.encoder.SetEscapeHTML(false)
	p.columns = tabwriter.NewWriter(p.w, 0, 0, 2, ' ', 0)
	return p
}

// result prints value under --json, and otherwise lets forPeople print it.
func (p *printer) result(value any, forPeople func()) {
	if !*p.json {
		forPeople()
	} else if err := p.encoder.Encode(value); err != nil && p.err == nil {
		p.err = err
	}
}

// done prints the result of a command that has only a sentence to say.
func (p *printer) done(value any, format string, args ...any) {
	p.result(value, func() { p.line(format, args...) })
}

// line ends the table above, if there is one, and prints a line.
func (p *printer) line(format string, args ...any) {
	_ = p.columns.Flush() // the bufio.Writer keeps the error
	fmt.Fprintln(p.w, oneLine(fmt.Sprintf(format, args...)))
}

// header starts a table, with one word a column.
func (p *printer) header(words string) { fmt.Fprintln(p.columns, strings.ReplaceAll(words, " ", "\t")) }

// row adds a row to a table.
func (p *printer) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = oneLine(fmt.Sprint(cell))
	}
	fmt.Fprintln(p.columns, strings.Join(texts, "\t"))
}

// field prints a label and a text of any number of lines, unless that is empty.
func (p *printer) field(label, text string) {
	for line := range strings.Lines(strings.TrimRight(text, "\r\n")) {
		p.line("%-12s %s", label, strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
		label = ""
	}
}

func (p *printer) flush() error {
	_ = p.columns.Flush()
	if err := p.w.Flush(); err != nil {
		return err
	}
	return p.err
}

// notice tells the user something beside the result.
func notice(format string, args ...any) {
	fmt.Fprintln(os.Stderr, oneLine(fmt.Sprintf(format, args...)))
}

// oneLine escapes whatever a terminal would act on, so that text from a message stays text.
func oneLine(s string) string {
	var b strings.Builder
	for _, r := range s { // a byte that is not UTF-8 comes as U+FFFD
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// when writes a time in UTC, as --since takes it.
func when(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.UTC().Format(time.RFC3339)
}

// shortDigest is enough of a digest to give to --to or --module.
func shortDigest(digest string) string {
	return cmp.Or(fmt.Sprintf("%.12s", strings.TrimPrefix(digest, "sha256:")), "-")
}

func seconds(s float64) string { return brief(time.Duration(s * float64(time.Second))) }

// brief writes a duration with three significant digits.
func brief(d time.Duration) string {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit).String()
}

func plural(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
