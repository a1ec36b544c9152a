package abi

import (
	"encoding/binary"
	"errors"
)

// A Field is a name with a value. In a field list each of the two is a little-endian 32-bit length
// followed by that many bytes, and the fields follow one another with nothing between them.
type Field struct {
	Name, Value string
}

// ErrFields reports a field list that ends inside a field.
var ErrFields = errors.New("the field list is cut short")

// AppendFields appends fields to a field list.
func AppendFields(list []byte, fields ...Field) []byte {
	for _, f := range fields {
		list = append(binary.LittleEndian.AppendUint32(list, uint32(len(f.Name))), f.Name...)
		list = append(binary.LittleEndian.AppendUint32(list, uint32(len(f.Value))), f.Value...)
	}
	return list
}

// ParseFields reads a field list. The result shares no memory with it.
func ParseFields(list []byte) ([]Field, error) {
	var fields []Field
	for len(list) > 0 {
		var pair [2]string
		for i := range pair {
			if len(list) < 4 || uint64(binary.LittleEndian.Uint32(list)) > uint64(len(list)-4) {
				return nil, ErrFields
			}
			end := 4 + int(binary.LittleEndian.Uint32(list))
			pair[i], list = string(list[4:end]), list[end:]
		}
		fields = append(fields, Field{Name: pair[0], Value: pair[1]})
	}
	return fields, nil
}

// FieldsSize is about what fields take in the memory of a host that holds them as headers.
func FieldsSize(fields []Field) (size int) {
	for _, f := range fields {
		size += 64 + len(f.Name) + len(f.Value)
	}
	return size
}
