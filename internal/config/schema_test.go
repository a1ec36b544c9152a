package config

import (
	"encoding/json"
	"flag"
	"log/slog"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/wasmworker/wasmworker/internal/testkit"
)

var update = flag.Bool("update", false, "write docs/config.schema.json")

type object = map[string]any

// schemaFor describes a setting as editors should see it: in its usual spelling, empty, or from a variable.
func schemaFor(t reflect.Type, tag reflect.StructTag) object {
	text := func(pattern string, others ...string) object {
		return object{"type": append([]string{"string", "null"}, others...), "pattern": `^(` + pattern + `)$|\$\{`}
	}
	if choices := strings.Fields(tag.Get("oneof")); len(choices) > 0 {
		return object{"anyOf": []object{{"enum": choices}, text("")}}
	}
	switch reflect.Zero(t).Interface().(type) {
	case time.Duration:
		duration := text(`0|([0-9.]+ ?(ns|us|µs|ms|s|m|h|d))+`, "integer")
		duration["maximum"] = 0
		return duration
	case Size:
		return text(`[0-9.]+ ?([kKMGT]i?)?B?`)
	case Rate:
		return text(`[0-9.]+ ?/ ?[0-9.]*[a-z]+`)
	case slog.Level:
		return schemaFor(reflect.TypeFor[string](), `oneof:"debug info warn error"`)
	case int:
		return text(`[0-9]+`, "integer")
	case bool:
		return text(`true|false`, "boolean")
	}
	switch t.Kind() {
	case reflect.Pointer:
		return object{"anyOf": []object{{"type": "boolean"}, schemaFor(t.Elem(), "")}}
	case reflect.Slice:
		item := schemaFor(t.Elem(), "")
		return object{"anyOf": []object{{"type": "array", "items": item}, item}}
	case reflect.Map:
		return object{"type": []string{"object", "null"}, "additionalProperties": schemaFor(t.Elem(), "")}
	case reflect.Struct:
		if t == reflect.TypeFor[Worker]() && tag != "inline" {
			return object{"$ref": "#/$defs/worker"}
		}
		properties := object{}
		for key, field := range keys(t) {
			properties[key] = schemaFor(field.Type, field.Tag)
		}
		return object{"type": []string{"object", "null"}, "properties": properties, "additionalProperties": false}
	}
	return object{"type": []string{"string", "number", "boolean", "null"}}
}

func TestTheSchemaIsThatOfTheCodeAndAcceptsTheManualsConfigs(t *testing.T) {
	root := schemaFor(reflect.TypeFor[Config](), "")
	root["$schema"], root["title"] = "https://json-schema.org/draft/2020-12/schema", DefaultFile
	root["$defs"] = object{"worker": schemaFor(reflect.TypeFor[Worker](), "inline")}
	want, err := json.MarshalIndent(root, "", "  ")
	require.NoError(t, err)
	// Lists of words read better on one line.
	want = regexp.MustCompile(`\[(\s+"[^"]*",?)+\s+\]`).ReplaceAllFunc(append(want, '\n'), func(list []byte) []byte {
		return []byte(strings.NewReplacer("[ ", "[", " ]", "]").Replace(strings.Join(strings.Fields(string(list)), " ")))
	})
	file := testkit.Path("docs", "config.schema.json")
	if *update {
		require.NoError(t, os.WriteFile(file, want, 0o644))
	}
	have, err := os.ReadFile(file)
	require.NoError(t, err)
	require.True(t, string(want) == string(have), "it is stale; run go test ./internal/config -update")

	var schema jsonschema.Schema
	require.NoError(t, json.Unmarshal(have, &schema))
	resolved, err := schema.Resolve(nil)
	require.NoError(t, err)
	validate := func(text string) error {
		var value any
		require.NoError(t, yaml.Unmarshal([]byte(text), &value))
		return resolved.Validate(value)
	}
	for _, page := range []string{"README.md", "docs/configuration.md", "docs/tenants.md", "docs/versions.md"} {
		examples := testkit.CodeBlocks(t, page, "yaml")
		require.NotEmpty(t, examples, page)
		for _, example := range examples {
			assert.NoError(t, validate(example), example)
			mustLoad(t, example)
		}
	}
	for _, wrong := range []string{"brokers: {}", "drain_timeout: 30", "defaults: {on_crash: ignore}", "workers: {a: {retry: {max: many}}}"} {
		assert.Error(t, validate(wrong), wrong)
	}
}
