package envelope

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A member is a name and a value of a JSON object, as they stand in the text.
type member struct {
	name, value []byte
	end         int // the offset after the value
	first       bool
}

// is compares the member's name with an ASCII name, in any letter case.
func (m member) is(name string) bool {
	if len(m.name) > len(name)+2 && bytes.IndexByte(m.name, '\\') >= 0 {
		return strings.EqualFold(text(m.name), name)
	}
	return len(m.name) == len(name)+2 && bytes.EqualFold(m.name[1:len(m.name)-1], []byte(name))
}

// text returns a string without its quotes, nothing for null, and any other value as it is written.
func text(value jsontext.Value) string {
	switch value.Kind() {
	case '"':
		if inner := value[1 : len(value)-1]; bytes.IndexByte(inner, '\\') < 0 && utf8.Valid(inner) {
			return string(inner)
		}
		s, _ := jsontext.AppendUnquote(nil, value) // half a surrogate pair becomes U+FFFD
		return string(s)
	case 'n':
		return ""
	default:
		return string(value)
	}
}

// A reader decodes from a bytes.Buffer, which jsontext reads in place and does not change.
type reader struct {
	jsontext.Decoder
	source bytes.Buffer
}

var readers = sync.Pool{New: func() any { return new(reader) }}

// JSON's grammar allows repeated names and half a surrogate pair, and real producers write both.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

func read(body []byte) *reader {
	r := readers.Get().(*reader)
	r.source = *bytes.NewBuffer(body)
	r.Reset(&r.source, lenient...)
	return r
}

// scan checks that body is one JSON value and, if that is an object, shows visit its members.
func scan(body []byte, visit func(member)) error {
	end := space(body, 0)
	if at(body, end, '{') {
		end = members(body, end, visit)
	} else {
		end = value(body, end, maxDepth)
	}
	if end == bad {
		r := read(body)
		defer readers.Put(r)
		return plain(r.SkipValue())
	}
	if space(body, end) < len(body) {
		return fmt.Errorf("more follows the first value, at byte %d", end)
	}
	return nil
}

func members(b []byte, i int, visit func(member)) int {
	if i = space(b, i+1); at(b, i, '}') {
		return i + 1
	}
	for first := true; ; first = false {
		nameEnd := quoted(b, i)
		start := space(b, colon(b, nameEnd))
		end := value(b, start, maxDepth-1)
		if end == bad {
			return bad
		}
		visit(member{name: b[i:nameEnd:nameEnd], value: b[start:end:end], end: end, first: first})
		switch i = space(b, end); {
		case at(b, i, '}'):
			return i + 1
		case !at(b, i, ','):
			return bad
		}
		i = space(b, i+1)
	}
}

// plain words a syntax error without the library's name or a pointer of any length.
func plain(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("it is cut short")
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("%w, at byte %d", syntax.Err, syntax.ByteOffset)
	}
	return cmp.Or(err, errors.New("it is malformed"))
}

// Lookup returns the value that a JSON pointer (RFC 6901) names in a payload: a string without its
// quotes, and any other value as it is written. It returns "" for null and for what is not there.
func Lookup(payload []byte, pointer string) string {
	r := read(payload)
	defer readers.Put(r)
	for step := range jsontext.Pointer(pointer).Tokens() {
		if !r.enter(step) {
			return ""
		}
	}
	value, err := r.ReadValue()
	if err != nil {
		return ""
	}
	return text(value)
}

// enter moves to the member or element of the next value that step names.
func (r *reader) enter(step string) bool {
	open, err := r.ReadToken()
	if err != nil {
		return false
	}
	switch open.Kind() {
	case '{':
		for r.PeekKind() == '"' {
			name, err := r.ReadToken()
			if err != nil {
				return false
			}
			if name.String() == step {
				return true
			}
			if r.SkipValue() != nil {
				return false
			}
		}
	case '[':
		index, err := strconv.ParseUint(step, 10, 31)
		for ; err == nil && index > 0 && r.PeekKind() != ']'; index-- {
			err = r.SkipValue()
		}
		return err == nil && r.PeekKind() != ']'
	}
	return false
}
