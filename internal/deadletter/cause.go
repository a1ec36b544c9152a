package deadletter

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A cause is what the letters of a group have in common.
type cause struct{ reason, module, pattern string }

// How much text tells causes apart.
const (
	maxName    = 256
	maxPattern = 400
)

func causeOf(f *failure) cause {
	return cause{clip(f.reason, maxName), clip(f.module, maxName), pattern(f.description)}
}

func clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit], "") + "…"
}

// pattern returns the start of a description, with # for each word that has a digit or an @: numbers,
// ids, times and addresses.
func pattern(description string) string {
	var b strings.Builder
	for rest := strings.TrimSpace(description); rest != "" && b.Len() <= maxPattern; {
		end := strings.IndexFunc(rest, func(r rune) bool { return !inWord(r) })
		if end < 0 {
			end = len(rest)
		}
		word := strings.TrimRight(rest[:end], ".")
		switch {
		case word == "":
			_, size := utf8.DecodeRuneInString(rest)
			word = rest[:max(size, end)]
			b.WriteString(word)
		case strings.ContainsAny(word, "0123456789@") || len(word) >= 8 && strings.Trim(word, "abcdefABCDEF") == "":
			b.WriteByte('#')
		default:
			b.WriteString(word)
		}
		rest = rest[len(word):]
	}
	return clip(b.String(), maxPattern)
}

// inWord leaves out the scripts that are written without spaces, where a sentence would be one word.
func inWord(r rune) bool {
	const lastSpaced = 0x07ff
	return r <= lastSpaced && unicode.IsLetter(r) || '0' <= r && r <= '9' || strings.ContainsRune("-_.@+", r)
}

// A detail is how finely letters are grouped. Each merges whole groups of the one before.
type detail int

const (
	wholePattern detail = iota
	eightWords
	fourWords
	twoWords
	reasonAndModule
	reasonAlone
	oneGroup
)

const various = "…"

// at returns what is left of a cause at a detail.
func (c cause) at(d detail) cause {
	switch d {
	case wholePattern:
	case eightWords, fourWords, twoWords:
		if words, n := strings.Fields(c.pattern), 16>>d; len(words) >= n {
			c.pattern = strings.Join(append(words[:n], various), " ")
		} else {
			c.pattern = strings.Join(words, " ")
		}
	case reasonAndModule:
		c.pattern = various
	case reasonAlone:
		c.pattern, c.module = various, ""
	default:
		c = cause{reason: various, pattern: various}
	}
	return c
}

// key starts with the detail, so that it selects the same letters whatever else the queue holds by then.
func (c cause) key(d detail) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %d %s%s%s", len(c.reason), len(c.module), c.reason, c.module, c.pattern))
	return fmt.Sprintf("%d%x", d, sum[:6])
}

var groupKey = regexp.MustCompile(`^[0-6][0-9a-f]{12}$`)

func parseGroupKey(key string) (detail, error) {
	if !groupKey.MatchString(key) {
		return 0, badRequest("group: %.40q is not the key of a group; the summary shows them", key)
	}
	return detail(key[0] - '0'), nil
}
