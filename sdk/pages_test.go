package sdk_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/internal/testkit"
)

var fenced = regexp.MustCompile("(?s)(?:`([^`\\s]+)`:)?\n\n```(\\w+)\n(.*?)```")

// follow does what a page of docs/handlers says, starting in dir, and returns the folder that it ends
// in. It runs each sh block, looks for the lines of a text block in what that printed, and writes any
// other block to the file that is named just before it.
func follow(t *testing.T, page, dir string) string {
	text, err := os.ReadFile(testkit.Path("docs", "handlers", page+".md"))
	require.NoError(t, err)
	blocks := fenced.FindAllStringSubmatch(string(text), -1)
	require.Len(t, blocks, strings.Count(string(text), "```")/2)
	require.NotEmpty(t, blocks)
	var said string
	for _, block := range blocks {
		switch file, kind, body := block[1], block[2], block[3]; kind {
		case "sh":
			said, dir, _ = strings.Cut(mustShell(t, dir, body+`printf '\0%s' "$PWD"`), "\x00")
		case "text":
			for line := range strings.Lines(body) {
				require.Contains(t, said, strings.TrimSpace(line))
			}
		default:
			require.NotEmpty(t, file, "no file is named for this block:\n%s", body)
			require.NoError(t, os.WriteFile(filepath.Join(dir, file), []byte(body), 0o600))
		}
	}
	return dir
}

func TestThePageOnWASIPrograms(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "npm")
	follow(t, "wasi", t.TempDir())
}

func TestTheWordCountExample(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "count.wasm"), testkit.GoCommand(t, "./guests/wordcount"), 0o600))
	said := mustShell(t, dir, `echo "Né, or not né?" | wasmworker invoke count.wasm --payload bytes`)
	require.Contains(t, said, `{"not":1,"né":2,"or":1}`)
	said, _ = shell(t, dir, `printf '\377' | wasmworker invoke count.wasm --payload bytes`)
	require.Regexp(t, `(?s)dead_letter.*not UTF-8`, said)
}
