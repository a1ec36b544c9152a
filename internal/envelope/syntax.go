package envelope

import (
	"encoding/hex"
	"math"
)

// Every body is checked to be JSON, and for a fast handler that is most of what a large one costs. These
// functions only find where things end, which is two to four times as fast as jsontext.
//
// Each takes the offset at which its thing starts, and returns the one after it, or bad. Given bad, it
// returns bad. They leave UTF-8 to the caller.
const bad = math.MaxInt / 2

// maxDepth is also jsontext's, which words the errors.
const maxDepth = 10_000

var blank = [256]bool{' ': true, '\t': true, '\r': true, '\n': true}

func space(b []byte, i int) int {
	for uint(i) < uint(len(b)) && blank[b[i]] {
		i++
	}
	return i
}

func at(b []byte, i int, c byte) bool { return uint(i) < uint(len(b)) && b[i] == c }

// value passes a value that nests no deeper than room. It is a state machine, with the usual cases in line.
func value(b []byte, i, room int) int {
	var few [32]byte
	var closer byte  // of the innermost thing that is open
	outer := few[:0] // those of the others
	goto item

member:
	if at(b, i, '"') {
		if end := ordinaries(b, i+1); at(b, end, '"') && at(b, end+1, ':') {
			i = end + 2
			goto item
		}
	}
	i = colon(b, quoted(b, space(b, i)))

item:
	if uint(i) >= uint(len(b)) {
		return bad
	}
	switch c := b[i]; {
	case c == '"':
		if end := ordinaries(b, i+1); at(b, end, '"') {
			i = end + 1
		} else {
			i = quoted(b, i)
		}
	case c-'1' < 9:
		if end := digits(b, i); uint(end) < uint(len(b)) && b[end] != '.' && b[end]|0x20 != 'e' {
			i = end
		} else {
			i = number(b, i)
		}
	case c == '{' || c == '[':
		if len(outer) == room {
			return bad
		}
		outer, closer = append(outer, closer), c+('}'-'{')
		if i = space(b, i+1); at(b, i, closer) {
			break
		} else if c == '{' {
			goto member
		}
		goto item
	case c == 't':
		i = word(b, i, "true")
	case c == 'f':
		i = word(b, i, "false")
	case c == 'n':
		i = word(b, i, "null")
	case blank[c]:
		i++
		goto item
	default:
		i = number(b, i)
	}

	for len(outer) > 0 {
		if uint(i) >= uint(len(b)) {
			return bad
		}
		c := b[i]
		switch i++; {
		case c == ',' && closer == '}':
			goto member
		case c == ',':
			goto item
		case c == closer:
			closer, outer = outer[len(outer)-1], outer[:len(outer)-1]
		case !blank[c]:
			return bad
		}
	}
	return i
}

func colon(b []byte, i int) int {
	if i = space(b, i); at(b, i, ':') {
		return i + 1
	}
	return bad
}

func word(b []byte, i int, text string) int {
	if end := i + len(text); end <= len(b) && string(b[i:end]) == text {
		return end
	}
	return bad
}

// ordinary are the bytes that stand for themselves in a string.
var ordinary = func() (is [256]bool) {
	for c := range is {
		is[c] = c >= ' ' && c != '"' && c != '\\'
	}
	return is
}()

func ordinaries(b []byte, i int) int {
	for uint(i) < uint(len(b)) && ordinary[b[i]] {
		i++
	}
	return i
}

func quoted(b []byte, i int) int {
	if !at(b, i, '"') {
		return bad
	}
	for i++; ; i = escape(b, i+1) {
		if i = ordinaries(b, i); at(b, i, '"') {
			return i + 1
		} else if !at(b, i, '\\') {
			return bad
		}
	}
}

// escape passes what follows a backslash. Half a surrogate pair is allowed, and real producers write it.
func escape(b []byte, i int) int {
	if i >= len(b) {
		return bad
	}
	switch b[i] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 1
	case 'u':
		var unit [2]byte
		if i+5 <= len(b) {
			if _, err := hex.Decode(unit[:], b[i+1:i+5]); err == nil {
				return i + 5
			}
		}
	}
	return bad
}

func number(b []byte, i int) int {
	if at(b, i, '-') {
		i++
	}
	if at(b, i, '0') {
		i++
	} else {
		i = digits(b, i)
	}
	if at(b, i, '.') {
		i = digits(b, i+1)
	}
	if i < len(b) && b[i]|0x20 == 'e' {
		if i++; at(b, i, '+') || at(b, i, '-') {
			i++
		}
		i = digits(b, i)
	}
	return i
}

func digits(b []byte, from int) int {
	i := from
	for uint(i) < uint(len(b)) && b[i]-'0' <= 9 {
		i++
	}
	if i == from {
		return bad
	}
	return i
}
