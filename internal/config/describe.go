package config

import (
	"encoding/json"
	"fmt"
	"reflect"
)

// Describe returns settings as they would be written in a file, without those that are not set.
func Describe[T Worker | Tenant](settings T) map[string]any {
	return describe(reflect.ValueOf(settings)).(map[string]any)
}

// Text returns settings as JSON that Parse reads back.
func Text[T Worker | Tenant](settings T) []byte {
	text, _ := json.Marshal(Describe(settings)) // it is text, numbers, lists and maps
	return text
}

func describe(v reflect.Value) any {
	switch value := v.Interface().(type) {
	case Size:
		return value.exact()
	case fmt.Stringer:
		return value.String()
	}
	switch v.Kind() {
	case reflect.Pointer:
		return describe(v.Elem())
	case reflect.Struct:
		described := map[string]any{}
		for key, field := range keys(v.Type()) {
			// A count, a size or a duration of zero is a choice; other zeros are settings left out.
			value := v.FieldByIndex(field.Index)
			empty := value.IsZero() || (value.Kind() == reflect.Map || value.Kind() == reflect.Slice) && value.Len() == 0
			if !empty || value.CanInt() {
				described[key] = describe(value)
			}
		}
		return described
	case reflect.Map:
		described := map[string]any{}
		for key, value := range v.Seq2() {
			described[key.String()] = describe(value)
		}
		return described
	case reflect.Slice:
		var described []any
		for _, item := range v.Seq2() {
			described = append(described, describe(item))
		}
		return described
	}
	return v.Interface()
}
