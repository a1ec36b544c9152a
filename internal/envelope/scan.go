package envelope

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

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

// next returns the next value as a slice of body, which outlives the reader.
func (r *reader) next(body []byte) ([]byte, error) {
	value, err := r.ReadValue()
	end := int(r.InputOffset())
	return body[end-len(value) : end : end], err
}

// scan checks that body is one JSON value and, if that is an object, shows visit its members.
func scan(body []byte, visit func(member)) error {
	r := read(body)
	defer readers.Put(r)
	var err error
	if r.PeekKind() == '{' {
		err = r.members(body, visit)
	} else {
		_, err = r.ReadValue()
	}
	if err != nil {
		return plain(err)
	}
	if end := int(r.InputOffset()); len(bytes.TrimLeft(body[end:], whitespace)) > 0 {
		return fmt.Errorf("more follows the first value, at byte %d", end)
	}
	return nil
}

func (r *reader) members(body []byte, visit func(member)) error {
	_, err := r.ReadToken()
	for first := true; err == nil && r.PeekKind() != '}'; first = false {
		m := member{first: first}
		if m.name, err = r.next(body); err != nil {
			return err
		}
		if m.value, err = r.next(body); err != nil {
			return err
		}
		m.end = int(r.InputOffset())
		visit(m)
	}
	if err == nil {
		_, err = r.ReadToken()
	}
	return err
}

// plain words a syntax error without the library's name or a pointer of any length.
func plain(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("it is cut short")
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("%w, at byte %d", syntax.Err, syntax.ByteOffset)
	}
	return err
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
