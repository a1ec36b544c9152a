package worker

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wasmworker/wasmworker/internal/envelope"
)

// A Key says where in a message to find the text that orders or identifies it. The zero Key finds none.
type Key struct {
	kind string // "id", "header" or "json"
	path string
}

// KeyID is the message's id.
var KeyID = Key{kind: "id"}

// ParseKey reads "id", "header:NAME" or "json:/pointer".
func ParseKey(s string) (Key, error) {
	kind, path, _ := strings.Cut(s, ":")
	key := Key{kind: strings.ToLower(kind), path: path}
	switch {
	case key == KeyID, key.kind == "header" && path != "":
		return key, nil
	case key.kind == "json" && path != "" && jsontext.Pointer(path).IsValid():
		return key, nil
	case key.kind == "json":
		return Key{}, fmt.Errorf("%q is not a JSON pointer; write it like json:/customer/id", path)
	}
	return Key{}, fmt.Errorf("%q is not a key; write header:NAME or json:/pointer", s)
}

// IsSet reports whether k is not the zero Key.
func (k Key) IsSet() bool { return k.kind != "" }

// of returns a job's key, or "" if it has none.
func (k Key) of(j *job) string {
	switch {
	case k.kind == "header":
		return j.delivery.Header(k.path)
	case k.kind == "json":
		return envelope.Lookup(j.envelope.Payload, k.path)
	case k == KeyID && !j.anonymous:
		return j.message.ID
	}
	return ""
}
