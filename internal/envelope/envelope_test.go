package envelope_test

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/internal/envelope"
	"github.com/wasmworker/wasmworker/internal/testkit"
)

type envelopeCase struct {
	Name, Body, Payload string
	Requeues            int
	DeadLetter          string `json:"dead_letter"`
}

func cases(t testing.TB) []envelopeCase {
	text, err := os.ReadFile(testkit.Path("testdata", "envelopes.json"))
	require.NoError(t, err)
	var all []envelopeCase
	require.NoError(t, json.Unmarshal(text, &all))
	require.NotEmpty(t, all)
	return append(all,
		envelopeCase{Name: "space around a bare payload", Body: " {\"a\":1}\r\n", Payload: " {\"a\":1}\r\n"},
		envelopeCase{Name: "an indented envelope", Body: "{\r\n  \"Payload\": [1],\r\n  \"RequeueCount\": 2\r\n}\r\n", Payload: "[1]", Requeues: 2},
		envelopeCase{Name: "Python's spacing", Body: `{"Payload": [1], "RequeueCount": 2}`, Payload: "[1]", Requeues: 2},
		envelopeCase{Name: "escaped names", Body: `{"\u0050ayload":1,"REQUEUECOUNT":4}`, Payload: "1", Requeues: 4},
		envelopeCase{Name: "a count as text", Body: `{"Payload":1,"RequeueCount":"3"}`, Payload: "1", Requeues: 3},
		envelopeCase{Name: "a count as a float", Body: `{"Payload":1,"RequeueCount":3.0}`, Payload: "1", Requeues: 3},
		envelopeCase{Name: "a huge count", Body: `{"Payload":1,"RequeueCount":1e999}`, Payload: "1", Requeues: math.MaxInt32 - 1},
		envelopeCase{Name: "a count that is not a number", Body: `{"Payload":1,"RequeueCount":"NaN"}`, Payload: "1"},
		envelopeCase{Name: "half a surrogate pair", Body: `"\ud83d"`, Payload: `"\ud83d"`},
		envelopeCase{Name: "an envelope as a payload", Body: `{"Payload":{"Payload":1,"RequeueCount":9},"RequeueCount":1}`, Payload: `{"Payload":1,"RequeueCount":9}`, Requeues: 1},
		envelopeCase{Name: "only space", Body: " \n", DeadLetter: "InvalidMessage"},
		envelopeCase{Name: "two values", Body: "{}\n{}", DeadLetter: "InvalidMessage"},
		envelopeCase{Name: "Latin-1", Body: "\"caf\xe9\"", DeadLetter: "InvalidMessage"},
		envelopeCase{Name: "nested without end", Body: strings.Repeat("[", 100_000), DeadLetter: "InvalidMessage"},
	)
}

func TestCases(t *testing.T) {
	for _, c := range cases(t) {
		t.Run(c.Name, func(t *testing.T) {
			e, err := envelope.Decode([]byte(c.Body))
			if c.DeadLetter != "" {
				require.Error(t, err)
				assert.Less(t, len(err.Error()), 200)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, c.Payload, string(e.Payload))
			assert.Equal(t, c.Requeues, e.Requeues)

			again, err := envelope.Decode(e.Encode())
			require.NoError(t, err)
			assert.Equal(t, c.Payload, string(again.Payload), "after a requeue")
			assert.Equal(t, c.Requeues, again.Requeues)
		})
	}
}

func TestEncodeWritesTheSharedShape(t *testing.T) {
	e := envelope.Envelope{Payload: []byte(`{"InvoiceId":7}`), Requeues: 1, MessageID: `m"1`, EnqueuedAt: time.Date(2027, 1, 1, 9, 30, 0, 0, time.UTC)}
	assert.Equal(t, `{"Payload":{"InvoiceId":7},"RequeueCount":1,"MessageId":"m\"1","EnqueuedAt":"2027-01-01T09:30:00Z","TraceId":null,"Version":1}`, string(e.Encode()))
}

func TestAnotherWritersMetadataIsPassedOn(t *testing.T) {
	e, err := envelope.Decode([]byte(`{"tenant":{"a": 1},"payload":7,"requeueCount":1,"messageId":"m","enqueuedAt":"2027-01-01T10:30:00.1234567+01:00","traceId":"t","version":2}`))
	require.NoError(t, err)
	assert.Equal(t, `{"Payload":7,"RequeueCount":1,"MessageId":"m","EnqueuedAt":"2027-01-01T09:30:00.1234567Z","TraceId":"t","Version":2,"tenant":{"a": 1}}`, string(e.Encode()))
}

func TestWraps(t *testing.T) {
	for contentType, want := range map[string]bool{
		"": true, "Application/JSON; charset=utf-8": true, "text/plain": true,
		"application/cloudevents+json": false, "application/vnd.masstransit+json": false,
	} {
		assert.Equal(t, want, envelope.Wraps(contentType), contentType)
	}
}

func TestLookup(t *testing.T) {
	payload := []byte(`{"skip":{"id":0},"id":"a\u00e9","n":1.50,"a/b":{"~":true},"list":[7,{"x":"y"}],"none":null}`)
	for pointer, want := range map[string]string{
		"/id": "aé", "/n": "1.50", "/a~1b/~0": "true", "/list/0": "7", "/list/1/x": "y", "/skip": `{"id":0}`,
		"/none": "", "/ID": "", "/list/2": "", "/list/x": "", "/id/deeper": "",
	} {
		assert.Equal(t, want, envelope.Lookup(payload, pointer), pointer)
	}
}

func FuzzDecode(f *testing.F) {
	for _, c := range cases(f) {
		f.Add([]byte(c.Body[:min(len(c.Body), 300)]), "/Payload/0")
	}
	f.Fuzz(func(t *testing.T, body []byte, pointer string) {
		original := bytes.Clone(body)
		envelope.Lookup(body, pointer)
		e, err := envelope.Decode(body)
		require.Equal(t, string(original), string(body), "the body must not change")
		text := bytes.TrimPrefix(body, []byte("\ufeff"))
		if err != nil {
			require.True(t, !json.Valid(text) || !utf8.Valid(text) || bytes.Contains(text, []byte("null")), "refused: %v", err)
			return
		}
		require.True(t, json.Valid(text))
		again, err := envelope.Decode(e.Encode())
		require.NoError(t, err)
		require.Equal(t, e.Payload, again.Payload)
		require.Equal(t, e.Requeues, again.Requeues)
	})
}
