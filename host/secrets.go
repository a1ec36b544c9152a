package host

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	mask = "***"
	// shortestLine is the shortest line of a longer secret that is masked on its own.
	shortestLine = 8
	// The bounds of all of a module's secrets, and so of the time that masking one line takes.
	maxSecretBytes = 64 << 10
	maxSecretLines = 1000
)

// secrets masks the values of a module's secrets in what it says. That guards against a slip, not
// against a handler that means to tell.
type secrets struct {
	forms [][]byte
	// margin is how much text is needed on either side of a cut to see a secret that crosses it.
	margin int
}

func checkSecrets(values map[string]string) error {
	all := strings.Join(slices.Collect(maps.Values(values)), "\n")
	if len(all) > maxSecretBytes || strings.Count(all, "\n") > maxSecretLines {
		return fmt.Errorf("secrets: together they may have %s and %d lines; give larger ones as files", formatBytes(maxSecretBytes), maxSecretLines)
	}
	return nil
}

func newSecrets(values map[string]string) secrets {
	var forms []string
	for _, value := range values {
		quoted := strconv.Quote(value)
		encoded, _ := json.Marshal(value) // A string always encodes.
		forms = append(forms, value, strings.TrimSpace(value), url.QueryEscape(value), url.PathEscape(value),
			quoted[1:len(quoted)-1], string(encoded[1:len(encoded)-1]))
		// Logs are taken a line at a time, so a key in PEM never appears whole.
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= shortestLine {
				forms = append(forms, line)
			}
		}
	}
	slices.Sort(forms)
	var s secrets
	for _, form := range slices.Compact(forms) {
		if form != "" {
			s.forms, s.margin = append(s.forms, []byte(form)), max(s.margin, len(form))
		}
	}
	return s
}

// head returns up to n bytes from the start of text, masked.
func (s secrets) head(text []byte, n int) string { return s.cut(text, 0, min(n, len(text))) }

// cut returns text[from:to], with a mask for each run of bytes that belong to a secret in text.
func (s secrets) cut(text []byte, from, to int) string {
	text = text[:min(to+s.margin, len(text))]
	var hidden []bool
	for _, form := range s.forms {
		near := text[:min(to+len(form), len(text))]
		for at, marked := max(from-len(form), 0), 0; marked < to; at++ {
			i := bytes.Index(near[at:], form)
			if i < 0 {
				break
			}
			if at += i; hidden == nil {
				hidden = make([]bool, len(text))
			}
			for marked = max(marked, at); marked < at+len(form); marked++ {
				hidden[marked] = true
			}
		}
	}
	if hidden == nil {
		return string(text[from:to])
	}
	var out strings.Builder
	for i := from; i < to; i++ {
		if !hidden[i] {
			out.WriteByte(text[i])
		} else if i == from || !hidden[i-1] {
			out.WriteString(mask)
		}
	}
	// Masks can be longer than what they hide.
	return out.String()[:min(out.Len(), max(to-from, maxReason))]
}

// printable makes a handler's bytes valid UTF-8 with no control characters but line feeds and tabs.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return ' '
		}
		return r
	}, strings.ToValidUTF8(text, "?"))
}

// oneLine is printable with no exceptions.
func oneLine(text string) string { return strings.Join(strings.Fields(printable(text)), " ") }
