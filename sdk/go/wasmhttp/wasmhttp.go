// Package wasmhttp sends the requests of net/http through the host, to the origins in allow.http.
// In a module, importing it is enough: it replaces [http.DefaultTransport], so that API clients work
// unchanged. Use [Client] where a native test is to see the requests too.
package wasmhttp

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"runtime"

	wasmworker "github.com/wasmworker/wasmworker/sdk/go"
)

// Client is a client on [Transport].
var Client = &http.Client{Transport: Transport{}}

func init() {
	if runtime.GOOS == "wasip1" {
		http.DefaultTransport = Transport{}
	}
}

// Transport is an [http.RoundTripper] on [wasmworker.Message.Fetch]. The host follows redirects and
// reads whole bodies. The whole module waits for a request, which only the message's deadline
// interrupts.
type Transport struct{}

// RoundTrip makes one request.
func (Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	request := wasmworker.Request{Method: r.Method, URL: r.URL.String(), Header: wasmworker.Header(r.Header)}
	if r.Body != nil {
		defer r.Body.Close()
		var err error
		if request.Body, err = io.ReadAll(r.Body); err != nil {
			return nil, err
		}
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	answer, err := new(wasmworker.Message).Fetch(request)
	if err != nil {
		return nil, err
	}
	header := make(http.Header, len(answer.Header))
	for name, values := range answer.Header {
		header[http.CanonicalHeaderKey(name)] = values
	}
	return &http.Response{
		Status:        fmt.Sprintf("%d %s", answer.StatusCode, http.StatusText(answer.StatusCode)),
		StatusCode:    answer.StatusCode,
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        header,
		Body:          io.NopCloser(bytes.NewReader(answer.Body)),
		ContentLength: int64(len(answer.Body)),
		Request:       r,
	}, nil
}
