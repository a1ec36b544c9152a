package host

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/internal/testkit"
)

var expectation = regexp.MustCompile(`(?m)^;; expect: (.*)$`)

func TestUntrustedModules(t *testing.T) {
	files, err := filepath.Glob(testkit.Path("testdata", "untrusted", "*.wat"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			want := string(expectation.FindSubmatch(text)[1])
			// Only a module that is to time out gets a deadline that a busy machine could miss.
			settings := Settings{Timeout: time.Minute, Memory: 16 << 20, AllowPublish: []string{"q"}}
			if want == "crash Timeout" || want == "refused" {
				settings.Timeout = 50 * time.Millisecond
			}

			m, err := newRuntime(t, Options{}).Load(t.Context(), testkit.Wat(t, string(text)), settings)
			if want == "refused" {
				require.Error(t, err)
				assert.NotContains(t, err.Error(), "\n")
				return
			}
			require.NoError(t, err)
			for range 3 {
				result := handle(t, m, `{"n":1}`)
				assert.Equal(t, want, strings.TrimSpace(result.Verdict.String()+" "+result.Reason), result.Description)
				if result.Reason == abi.ReasonStackOverflow {
					assert.NotEmpty(t, result.Stack, "it ran on to wazero's own ceiling")
				}
			}
		})
	}
}
