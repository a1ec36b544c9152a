//go:build !wasip1

package wasmworkertest

import (
	"bytes"
	"encoding/binary"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"time"

	wasmworker "github.com/wasmworker/wasmworker/sdk/go"
	"github.com/wasmworker/wasmworker/sdk/go/internal/hostcall"
)

// fake is the host's side of the ABI for one message.
type fake struct {
	host      *Host
	parts     [hostcall.ReplyHeaders + 1][]byte
	writing   sync.Mutex // the SDK itself keeps capability calls apart
	output    strings.Builder
	published []wasmworker.Publication
	result    Result
}

func newFake(h *Host, m Message) *fake {
	number := func(n int64) []byte { return binary.LittleEndian.AppendUint64(nil, uint64(n)) }
	f := &fake{host: h, parts: [hostcall.ReplyHeaders + 1][]byte{
		hostcall.ID:            []byte(m.ID),
		hostcall.CorrelationID: []byte(m.CorrelationID),
		hostcall.TraceID:       []byte(m.TraceID),
		hostcall.Queue:         []byte(m.Queue),
		hostcall.Exchange:      []byte(m.Exchange),
		hostcall.RoutingKey:    []byte(m.RoutingKey),
		hostcall.ContentType:   []byte(m.ContentType),
		hostcall.Attempt:       number(int64(max(m.Attempt, 1))),
		hostcall.Deadline:      number(time.Now().Add(30 * time.Second).UnixMilli()),
		hostcall.Headers:       hostcall.AppendFields(nil, m.Header),
	}}
	if !m.EnqueuedAt.IsZero() {
		f.parts[hostcall.EnqueuedAt] = number(m.EnqueuedAt.UnixMilli())
	}
	return f
}

func (f *fake) Read(part uint32) []byte     { return bytes.Clone(f.parts[part]) }
func (f *fake) Explain(reason, text string) { f.result.Reason, f.result.Description = reason, text }
func (f *fake) RetryAfter(ms int64)         { f.result.RetryAfter = time.Duration(ms) * time.Millisecond }

func (f *fake) Write(output []byte) {
	f.writing.Lock()
	defer f.writing.Unlock()
	f.output.Write(output)
}

func (f *fake) reply(status int32, text string) int32 {
	f.parts[hostcall.Reply] = []byte(text)
	return status
}

// take removes an argument from the fields, so that the headers remain.
func take(fields wasmworker.Header, name string) string {
	defer delete(fields, name)
	return fields.Get(name)
}

func (f *fake) HTTP(list, body []byte) int32 {
	if f.host.HTTP == nil {
		return f.reply(hostcall.Denied, "HTTP is denied: set wasmworkertest.Host.HTTP, and allow.http in the config")
	}
	fields := hostcall.ParseFields(list)
	request, err := http.NewRequest(take(fields, ":method"), take(fields, ":url"), bytes.NewReader(body))
	if err != nil {
		return f.reply(hostcall.Invalid, err.Error())
	}
	for name, values := range fields {
		request.Header[http.CanonicalHeaderKey(name)] = values
	}
	response := httptest.NewRecorder()
	f.host.HTTP.ServeHTTP(response, request)
	headers := map[string][]string{}
	for name, values := range response.Header() {
		headers[strings.ToLower(name)] = values
	}
	f.parts[hostcall.ReplyHeaders] = hostcall.AppendFields(nil, headers)
	return f.reply(int32(response.Code), response.Body.String())
}

func (f *fake) Publish(list, body []byte) int32 {
	fields := hostcall.ParseFields(list)
	priority, _ := strconv.Atoi(take(fields, ":priority"))
	delay, _ := strconv.Atoi(take(fields, ":delay-ms"))
	p := wasmworker.Publication{
		Queue: take(fields, ":queue"), Exchange: take(fields, ":exchange"), RoutingKey: take(fields, ":routing-key"),
		CorrelationID: take(fields, ":correlation-id"), ContentType: take(fields, ":content-type"),
		Priority: uint8(priority), Delay: time.Duration(delay) * time.Millisecond, Body: bytes.Clone(body),
	}
	if (p.Queue == "") == (p.Exchange == "") {
		return f.reply(hostcall.Invalid, "publish to either a queue or an exchange")
	}
	if len(fields) > 0 {
		p.Header = fields
	}
	f.published = append(f.published, p)
	return 0
}

func (f *fake) denyKV() int32 {
	return f.reply(hostcall.Denied, "key-value is denied: set wasmworkertest.Host.KV, and allow.kv in the config")
}

func (f *fake) Get(key string) int32 {
	if f.host.KV == nil {
		return f.denyKV()
	}
	if value, found := f.host.KV[key]; found {
		return f.reply(1, value)
	}
	return 0
}

func (f *fake) Set(key string, value []byte, _ int64) int32 {
	if f.host.KV == nil {
		return f.denyKV()
	}
	f.host.KV[key] = string(value)
	return 0
}

func (f *fake) Add(key string, value []byte, ttlMS int64) int32 {
	if _, found := f.host.KV[key]; found {
		return 0
	}
	if status := f.Set(key, value, ttlMS); status < 0 {
		return status
	}
	return 1
}

func (f *fake) Delete(key string) int32 {
	if f.host.KV == nil {
		return f.denyKV()
	}
	delete(f.host.KV, key)
	return 0
}
