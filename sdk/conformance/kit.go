package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"time"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/host"
	"github.com/wasmworker/wasmworker/internal/state"
)

const timeout = 20 * time.Second

// A kit is a module in the real sandbox, twice: with every capability, and with none.
type kit struct {
	runtime         *host.Runtime
	granted, denied *host.Module
	server          *httptest.Server
	store           *store
	logs            bytes.Buffer // JSON, with only the level and the text
	failures        []string
}

func newKit(path string) (*kit, error) {
	wasm, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	k := &kit{store: &store{Store: state.Memory()}}
	if k.runtime, err = host.NewRuntime(host.Options{}); err != nil {
		return nil, err
	}
	k.server = httptest.NewServer(http.HandlerFunc(answer))
	logger := slog.New(slog.NewJSONHandler(&k.logs, &slog.HandlerOptions{
		Level: slog.LevelDebug,
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key != slog.LevelKey && a.Key != slog.MessageKey {
				return slog.Attr{}
			}
			return a
		},
	}))
	k.granted, err = k.runtime.Load(context.Background(), wasm, host.Settings{
		Timeout: timeout, Logger: logger, KV: k.store,
		Env:       map[string]string{"COLOUR": "a=é", "COLOURS": "other"},
		AllowHTTP: []string{k.server.URL}, AllowPublish: []string{"next", "events"},
	})
	if err == nil {
		k.denied, err = k.runtime.Load(context.Background(), wasm, host.Settings{})
	}
	if err != nil {
		k.close()
		return nil, err
	}
	return k, nil
}

func (k *kit) close() {
	k.server.Close()
	_ = k.runtime.Close()
	_ = k.store.Close()
}

// answer tells the handler what it sent, with a status that is an error to HTTP but not to an SDK.
func answer(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/hang-up" {
		panic(http.ErrAbortHandler)
	}
	body, _ := io.ReadAll(r.Body)
	w.Header().Set("X-Answer", r.Method+" "+r.URL.RequestURI()+" "+r.Header.Get("X-Question"))
	w.WriteHeader(http.StatusTeapot)
	_, _ = w.Write(body)
}

// store remembers the expiry of its last write.
type store struct {
	state.Store
	ttl time.Duration
}

func (s *store) Set(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	s.ttl = ttl
	return s.Store.Set(ctx, key, value, ttl)
}

func (s *store) Swap(ctx context.Context, key string, old, value []byte, ttl time.Duration) (bool, []byte, error) {
	s.ttl = ttl
	return s.Store.Swap(ctx, key, old, value, ttl)
}

// message returns a message for a scenario. Further headers come as a name and then its value.
func message(scenario, payload string, headers ...string) *abi.Message {
	m := &abi.Message{Payload: []byte(payload), Attempt: 1, Headers: []abi.Field{{Name: "scenario", Value: scenario}}}
	for i := 0; i < len(headers); i += 2 {
		m.Headers = append(m.Headers, abi.Field{Name: headers[i], Value: headers[i+1]})
	}
	return m
}

func (k *kit) run(module *host.Module, m *abi.Message, want abi.Verdict) abi.Result {
	result, err := module.Handle(context.Background(), m)
	if err != nil {
		k.fail("%v", err)
	} else if result.Verdict != want {
		k.fail("%s: the verdict is %s, not %s (%s: %.200q)", m.Header("scenario"), result.Verdict, want, result.Reason, result.Description)
	}
	return result
}

// output returns the output of a message that must be acknowledged.
func (k *kit) output(scenario, payload string, headers ...string) string {
	return string(k.run(k.granted, message(scenario, payload, headers...), abi.Ack).Output)
}

func (k *kit) fail(format string, args ...any) {
	k.failures = append(k.failures, fmt.Sprintf(format, args...))
}

func (k *kit) equal(what string, got, want any) {
	if g, w := fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want); g != w {
		k.fail("%s is %.400q (%d bytes), not %.400q (%d bytes)", what, g, len(g), w, len(w))
	}
}

func (k *kit) contains(what, got, want string) {
	if !strings.Contains(got, want) {
		k.fail("%s is %.400q, which lacks %q", what, got, want)
	}
}
