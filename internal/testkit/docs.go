package testkit

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

// CodeBlocks returns the blocks of one language in a Markdown page of the repository.
func CodeBlocks(t testing.TB, page, language string) (blocks []string) {
	t.Helper()
	text, err := os.ReadFile(Path(page))
	require.NoError(t, err)
	for _, match := range regexp.MustCompile("(?s)\n```"+language+"\n(.*?)```").FindAllSubmatch(text, -1) {
		blocks = append(blocks, string(match[1]))
	}
	return blocks
}
