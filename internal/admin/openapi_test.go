package admin

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheDescriptionIsValidOpenAPI(t *testing.T) {
	text, err := json.Marshal(OpenAPI())
	require.NoError(t, err)
	description, err := openapi3.NewLoader().LoadFromData(text)
	require.NoError(t, err)
	require.NoError(t, description.Validate(t.Context()))

	deploy := description.Paths.Find("/workers/{worker}/deploy").Post
	assert.NotNil(t, deploy.Parameters.GetByInAndName("query", "canary"))
	assert.Contains(t, deploy.Responses.Status(http.StatusOK).Value.Content.Get("application/json").Schema.Value.Properties, "dlq_depth")
	assert.Contains(t, description.Paths.Find(lettersPath+"/replay").Post.RequestBody.Value.Content.Get("application/json").Schema.Value.Properties, "dry_run")
}

// across returns an input as the server reads it from what the client sends.
func across[In, Out any](t *testing.T, op *Operation[In, Out], in In) (got In) {
	request, err := op.encode(context.Background(), "http://host", &in)
	require.NoError(t, err)
	mux, served := http.NewServeMux(), false
	mux.HandleFunc(op.method+" "+apiPrefix+op.path, func(_ http.ResponseWriter, r *http.Request) {
		served = true
		require.NoError(t, op.decode(r, &got, MaxBody))
	})
	mux.ServeHTTP(httptest.NewRecorder(), request)
	require.True(t, served, request.URL.String())
	return got
}

func FuzzAnyNameAndTextCrossTheWireUnchanged(f *testing.F) {
	for _, seed := range []string{"a", "..", "a/b", "a/../b", "%2F", "a b+c&d=e#f?", "é\n", "{queue}", "1e3"} {
		f.Add(seed, seed)
	}
	f.Fuzz(func(t *testing.T, name, text string) {
		if name == "" || name == "/" || text == "" || !utf8.ValidString(name) || !utf8.ValidString(text) {
			return
		}
		selection := Selection{WorkerRef: WorkerRef{name}, IDs: []string{text}, Match: text, Limit: 4_000_000_000}
		assert.Equal(t, selection, across(t, ListLetters, selection))
		replay := Replay{Removal: Removal{Selection: selection, DryRun: true}, Body: new("")}
		assert.Equal(t, replay, across(t, ReplayLetters, replay))
		secret := Secret{SecretRef{WorkerRef{name}, name}, text}
		assert.Equal(t, secret, across(t, SetSecret, secret))

		sent := across(t, Send, Sending{QueueRef: QueueRef{name}, Upload: Upload{strings.NewReader(text)}, Properties: Properties{Headers: []string{text, name}}})
		body, err := io.ReadAll(sent.Content)
		require.NoError(t, err)
		assert.Equal(t, []any{name, []string{text, name}, text}, []any{sent.Queue, sent.Headers, string(body)})
	})
}

func TestASelectorThatCannotBeReadIsRefusedAndNotDropped(t *testing.T) {
	for _, query := range []string{"reasn=x", "reason=%zz", "limit=-1", "limit=4294967296", "limit=many", "all=true&match=", "all=true&id="} {
		var in Removal
		request := httptest.NewRequest(http.MethodPost, "/?"+query, nil)
		assert.Error(t, DiscardLetters.decode(request, &in, MaxBody), query)
	}
}
