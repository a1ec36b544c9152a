package rewrite

import (
	"encoding/binary"
	"errors"
	"unicode/utf8"
)

// The value types.
const (
	i32       = 0x7f
	i64       = 0x7e
	f32       = 0x7d
	f64       = 0x7c
	v128      = 0x7b
	funcref   = 0x70
	externref = 0x6f
	void      = 0x40 // the type of a block that takes and gives nothing
)

var valueNames = [256]string{
	i32: "i32", i64: "i64", f32: "f32", f64: "f64", v128: "v128", funcref: "funcref", externref: "externref",
}

var errOverrun = errors.New("a section or a function is shorter than its contents")

// A reader decodes the binary format, and refuses the module at the first fault.
type reader struct {
	rest  []byte
	short error // what running out of bytes means here
}

func within(b []byte) *reader { return &reader{rest: b, short: errOverrun} }

func (r *reader) take(n uint32) []byte {
	if uint64(n) > uint64(len(r.rest)) {
		panic(refusal{r.short})
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

func (r *reader) byte() byte { return r.take(1)[0] }

// since returns what was read after rest was the remainder.
func (r *reader) since(rest []byte) []byte { return rest[:len(rest)-len(r.rest)] }

func (r *reader) end() {
	if len(r.rest) > 0 {
		refuse("a section or a function is longer than its contents")
	}
}

func (r *reader) u32() uint32 {
	var n uint32
	for shift := 0; ; shift += 7 {
		b := r.byte()
		if shift == 28 && b > 0x0f {
			refuse("an integer is too large")
		}
		if n |= uint32(b&0x7f) << shift; b < 0x80 {
			return n
		}
	}
}

func (r *reader) signed(bits int) int64 {
	var n int64
	for shift := 0; ; shift += 7 {
		b := r.byte()
		if left := bits - shift; left <= 7 {
			// The last byte's unused bits must repeat the sign.
			if high := b >> (left - 1); high != 0 && high != 0x7f>>(left-1) {
				refuse("an integer is too large")
			}
		}
		if n |= int64(b&0x7f) << shift; b < 0x80 {
			unused := max(64-shift-7, 0)
			return n << unused >> unused
		}
	}
}

// count reads the length of a vector whose items take at least a byte each.
func (r *reader) count() uint32 {
	n := r.u32()
	if uint64(n) > uint64(len(r.rest)) {
		panic(refusal{r.short})
	}
	return n
}

// index reads an index, which must be one that the original module has: the rewritten one has more.
func (r *reader) index(what string, count int) uint32 {
	i := r.u32()
	if uint64(i) >= uint64(count) {
		refuse("it uses %s %d, which does not exist", what, i)
	}
	return i
}

func (r *reader) name() string {
	b := r.take(r.u32())
	limit("bytes in a name", uint64(len(b)), maxNameBytes)
	if !utf8.Valid(b) {
		refuse("a name is not UTF-8")
	}
	return string(b)
}

func (r *reader) valueType() byte {
	t := r.byte()
	if valueNames[t] == "" {
		refuse("it uses the value type 0x%02x, which is not in WebAssembly 2.0", t)
	}
	return t
}

func (r *reader) refType() byte {
	t := r.byte()
	if t != funcref && t != externref {
		refuse("it uses the reference type 0x%02x, which is not in WebAssembly 2.0", t)
	}
	return t
}

func (r *reader) zero() {
	if r.byte() != 0 {
		refuse("a byte that must be zero is not")
	}
}

// A buffer encodes the binary format.
type buffer []byte

func (b *buffer) put(bytes ...byte) *buffer {
	*b = append(*b, bytes...)
	return b
}

func (b *buffer) u32(n uint32) *buffer {
	*b = binary.AppendUvarint(*b, uint64(n))
	return b
}

func (b *buffer) signed(n int64) *buffer {
	for ; n < -64 || n > 63; n >>= 7 {
		b.put(byte(n) | 0x80)
	}
	return b.put(byte(n) & 0x7f)
}

func (b *buffer) name(s string) *buffer {
	*b = append(*b.u32(uint32(len(s))), s...)
	return b
}

// op writes an instruction that has one index.
func (b *buffer) op(code byte, index uint32) *buffer { return b.put(code).u32(index) }

func (b *buffer) constant(n int) *buffer { return b.put(opI32Const).signed(int64(n)) }
