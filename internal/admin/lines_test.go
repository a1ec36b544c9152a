package admin

import (
	"bufio"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
)

func FuzzLinesEndAtAnyKindOfBreakHoweverTheyArrive(f *testing.F) {
	f.Add("a\r\nb\rc\n\r\r\nd\r")
	f.Fuzz(func(t *testing.T, text string) {
		text = text[:min(len(text), 1000)] + "."
		lines := bufio.NewScanner(iotest.OneByteReader(strings.NewReader(text)))
		lines.Split(scanLines)
		var got []string
		for lines.Scan() {
			got = append(got, lines.Text())
		}
		require.Equal(t, strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n"), got)
	})
}
