package wasmworker

import (
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"runtime"
)

// prepare leaves the memory as a message would like to find it. Whatever is lazy or due at the
// snapshot is paid for again by every message.
func prepare() {
	findGenerator()
	warm()
	runtime.GC()
	// The collection has emptied the pools and the allocator's caches, and shrunk the stack.
	warm()
	growStack(0)
}

func warm() {
	for _, t := range warmTypes {
		roundTrip(t)
	}
	fmt.Fprint(io.Discard, "")
}

func roundTrip(t reflect.Type) {
	// A type's own MarshalJSON may not expect a made-up value, and warming is never worth a failure.
	defer func() { _ = recover() }()
	value := reflect.New(t)
	populate(value, map[reflect.Type]bool{})
	if encoded, err := json.Marshal(value.Interface()); err == nil {
		_ = json.Unmarshal(encoded, reflect.New(t).Interface())
	}
}

// populate gives each pointer and slice an element, so that a round trip meets every type within v.
func populate(v reflect.Value, seen map[reflect.Type]bool) {
	switch kind := v.Kind(); {
	case kind == reflect.Struct && !seen[v.Type()]:
		seen[v.Type()] = true
		for i := range v.NumField() {
			if v.Field(i).CanSet() {
				populate(v.Field(i), seen)
			}
		}
	case kind == reflect.Pointer && !seen[v.Type()]:
		seen[v.Type()] = true
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		populate(v.Elem(), seen)
	case kind == reflect.Slice && !seen[v.Type()] && v.Type().Elem().Kind() != reflect.Uint8:
		seen[v.Type()] = true
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		populate(v.Index(0), seen)
	}
}

// growStack enlarges the stack of the goroutine that goes on to handle the messages.
//
//go:noinline
func growStack(i int) byte {
	var frame [32 << 10]byte
	frame[i] = 1
	return frame[len(frame)-1-i]
}
