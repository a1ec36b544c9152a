package console

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func ask(method, path string) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	Handler().ServeHTTP(answer, httptest.NewRequest(method, path, nil))
	return answer
}

func TestEveryFileHasItsTypeAndThePolicy(t *testing.T) {
	require.NoError(t, fs.WalkDir(static, "static", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			answer := ask(http.MethodGet, strings.TrimPrefix(name, "static"))
			assert.Equal(t, http.StatusOK, answer.Code, name)
			assert.NotEmpty(t, answer.Header().Get("Content-Type"), name)
			assert.Equal(t, policy, answer.Header().Get("Content-Security-Policy"), name)
		}
		return err
	}))
}

func TestOnlyFilesAreServed(t *testing.T) {
	for _, path := range []string{"/js", "/js/", "/missing.js", "/%2e%2e/console.go"} {
		assert.Equal(t, http.StatusNotFound, ask(http.MethodGet, path).Code, path)
	}
	assert.Equal(t, http.StatusMethodNotAllowed, ask(http.MethodPost, "/").Code)
}
