package broker

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"time"
)

// Header returns a header as text, or "" if it is absent. An exact name beats one in another letter case.
func (m *Message) Header(name string) string {
	if value, ok := m.Headers[name]; ok {
		return HeaderText(value)
	}
	var found string
	for other := range m.Headers {
		if strings.EqualFold(other, name) && (found == "" || other < found) {
			found = other
		}
	}
	if found == "" {
		return ""
	}
	return HeaderText(m.Headers[found])
}

// HeaderText writes a header's value as text. Bytes are taken as they are, since that is how .NET
// producers send strings; a time is RFC 3339, and a table or an array is JSON.
func HeaderText(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case string:
		return v
	case []byte:
		return string(v)
	case time.Time:
		return v.UTC().Format(time.RFC3339)
	}
	if encoded, err := json.Marshal(value); err == nil {
		return string(encoded)
	}
	return fmt.Sprint(value)
}

// Table returns a header's value as a map, if it is a nested table of any driver's.
func Table(value any) (map[string]any, bool) {
	plain := reflect.TypeFor[map[string]any]()
	if v := reflect.ValueOf(value); v.IsValid() && v.CanConvert(plain) {
		return v.Convert(plain).Interface().(map[string]any), true
	}
	return nil, false
}
