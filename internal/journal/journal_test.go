package journal

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAJournalKeepsTheLatestLines(t *testing.T) {
	var j Journal
	for i := range 3 * maxLines {
		fmt.Fprint(&j, i)
	}
	lines, end := j.Read(0, 2)
	assert.Equal(t, "[2998 2999]", fmt.Sprintf("%s", lines))
	fmt.Fprint(&j, "new")
	lines, _ = j.Read(end, math.MaxInt)
	assert.Equal(t, "[new]", fmt.Sprintf("%s", lines))
	lines, _ = j.Read(0, math.MaxInt)
	assert.Len(t, lines, maxLines)

	for range maxLines {
		fmt.Fprint(&j, "over")
	}
	assert.Equal(t, "2001", string(lines[0]), "what was read is the reader's own")
	_, _ = j.Write(make([]byte, maxBytes))
	lines, _ = j.Read(0, math.MaxInt)
	assert.Len(t, lines, 1)
}
