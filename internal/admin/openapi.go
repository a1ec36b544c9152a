package admin

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
)

type object = map[string]any

// OpenAPI returns the description of the API, which is made from its operations.
var OpenAPI = sync.OnceValue(func() any {
	paths := map[string]object{}
	for _, r := range routes {
		if paths[r.path] == nil {
			paths[r.path] = object{}
		}
		paths[r.path][strings.ToLower(r.method)] = r.describe()
	}
	return object{
		"openapi": "3.1.0",
		"info": object{
			"title": "wasmworker", "version": "1",
			"description": "A tenant's token sees only that tenant's workers and queues, by their short names. " +
				"An answer of the type " + linesType + " has one JSON object a line; if it fails half-way, its last line is {\"" + streamError + "\": Error}.",
		},
		"servers":  []object{{"url": apiPrefix}},
		"security": []object{{"token": []string{}}},
		"components": object{
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}},
			"schemas":         object{"Error": schemaOf(reflect.TypeFor[Error]())},
		},
		"paths": paths,
	}
})

func schemaOf(t reflect.Type) *jsonschema.Schema {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[json.RawMessage](): {Type: "object"},
	}})
	if err != nil {
		panic(err) // the types are fixed, and a test describes them all
	}
	return schema
}

func content(mediaType string, schema any) object {
	return object{mediaType: object{"schema": schema}}
}

func (r *route) describe() object {
	in, out := schemaOf(r.in), schemaOf(r.out)
	out.AdditionalProperties = nil // later releases may say more
	parameters := []object{}
	for _, name := range slices.Sorted(maps.Keys(in.Properties)) {
		inPath := slices.Contains(r.pathFields(), name)
		if inPath || !r.hasJSONBody() {
			place := map[bool]string{true: "path", false: "query"}[inPath]
			parameters = append(parameters, object{"name": name, "in": place, "required": inPath, "schema": in.Properties[name]})
			delete(in.Properties, name)
			in.Required = slices.DeleteFunc(in.Required, func(required string) bool { return required == name })
		}
	}
	described := object{
		"operationId": r.id, "summary": r.summary, "parameters": parameters,
		"responses": object{
			"200":     object{"description": "Done.", "content": content(r.answerType(), out)},
			"default": object{"description": "A failure.", "content": content("application/json", object{"$ref": "#/components/schemas/Error"})},
		},
	}
	if r.operator {
		described["description"] = "Only for the operator."
	}
	if r.upload != "" {
		described["requestBody"] = object{"required": true, "content": object{r.upload: object{}}}
	} else if len(in.Properties) > 0 {
		described["requestBody"] = object{"content": content("application/json", in)}
	}
	return described
}
