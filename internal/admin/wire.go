package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/go-viper/mapstructure/v2"

	"github.com/wasmworker/wasmworker/internal/service"
)

const (
	apiPrefix = "/api/v1"
	linesType = "application/x-ndjson"
	// maxRequest bounds a JSON body, beside the room that it may need for a mended message.
	maxRequest = 256 << 10
)

// A failure in the middle of a stream is its last line, under this key.
const streamError = "stream_error"

var pathField = regexp.MustCompile(`\{(\w+)\}`)

func (r *route) pathFields() (names []string) {
	for _, match := range pathField.FindAllStringSubmatch(r.path, -1) {
		names = append(names, match[1])
	}
	return names
}

func (r *route) hasJSONBody() bool {
	return r.upload == "" && r.method != http.MethodGet && r.method != http.MethodDelete
}

func (r *route) answerType() string {
	if r.stream {
		return linesType
	}
	return "application/json"
}

// decode fills in an operation's input from a request.
func (r *route) decode(request *http.Request, in any, mended int) error {
	if r.hasJSONBody() {
		limit := int64(maxRequest)
		if _, mends := in.(*Replay); mends {
			limit += 2 * int64(mended)
		}
		body := json.NewDecoder(http.MaxBytesReader(nil, request.Body, limit))
		body.DisallowUnknownFields()
		if err := body.Decode(in); err != nil && !errors.Is(err, io.EOF) {
			return service.BadInput("the body: %.300s", err)
		}
	}
	fields := map[string]any{}
	query, err := url.ParseQuery(request.URL.RawQuery)
	if err != nil { // a selector that was dropped would select too much
		return service.BadInput("the query is malformed: %w", err)
	}
	for name, values := range query {
		if fields[name] = values; len(values) == 1 {
			fields[name] = values[0]
		}
	}
	// A variable that was not set must not widen what is replayed or discarded.
	if _, selects := in.(interface{ Selects() bool }); selects && r.method != http.MethodGet {
		for name, value := range fields {
			if value == "" {
				return service.BadInput("%.40s is empty", name)
			}
		}
	}
	for _, name := range r.pathFields() {
		fields[name] = request.PathValue(name)
	}
	decoder, err := mapstructure.NewDecoder(&mapstructure.DecoderConfig{Result: in, TagName: "json", Squash: true, WeaklyTypedInput: true, ErrorUnused: true})
	if err == nil {
		err = decoder.Decode(fields)
	}
	if err != nil {
		return service.BadInput("%.300s", strings.Join(strings.Fields(err.Error()), " "))
	}
	if u, ok := in.(uploader); ok {
		*u.content() = request.Body
	}
	return nil
}

// encode is the other half of decode.
func (r *route) encode(ctx context.Context, base string, in any) (*http.Request, error) {
	var fields map[string]any
	text, err := json.Marshal(in)
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		err = decoder.Decode(&fields)
	}
	if err != nil {
		return nil, err
	}
	path := r.path
	for _, name := range r.pathFields() {
		if fields[name] == "" {
			return nil, service.BadInput("the %s has no name", name)
		}
		// A name such as ".." must stay a name.
		path = strings.Replace(path, "{"+name+"}", strings.ReplaceAll(url.PathEscape(fmt.Sprint(fields[name])), ".", "%2E"), 1)
		delete(fields, name)
	}
	var body io.Reader
	contentType, query := r.upload, url.Values{}
	if r.hasJSONBody() {
		text, _ = json.Marshal(fields) // it has just been JSON
		body, contentType, fields = bytes.NewReader(text), "application/json", nil
	} else if u, ok := in.(uploader); ok {
		body = *u.content()
	}
	for name, value := range fields {
		items, isList := value.([]any)
		if !isList {
			items = []any{value}
		}
		for _, item := range items {
			query.Add(name, fmt.Sprint(item))
		}
	}
	request, err := http.NewRequestWithContext(ctx, r.method, base+apiPrefix+path+"?"+query.Encode(), body)
	if err == nil && contentType != "" {
		request.Header.Set("Content-Type", contentType)
	}
	return request, err
}
