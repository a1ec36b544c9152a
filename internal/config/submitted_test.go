package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/internal/config"
)

func TestASubmissionOfManyKeysIsRefusedCheaply(t *testing.T) {
	var distinct strings.Builder
	for i := range 10_000 {
		fmt.Fprint(&distinct, i, ",")
	}
	for text, why := range map[string]string{
		"workers: {" + strings.Repeat("a,", 500) + "}":                                         "already defined",
		"workers: {<<: {" + strings.Repeat("a,", 500) + "}}":                                   "already defined",
		"workers: &a {<<: *a}":                                                                 "too many",
		"workers: {<<: [&a {" + distinct.String() + "}" + strings.Repeat(",*a", 10_000) + "]}": "too many",
		"workers: {<<: 1}":  "takes keys",
		"workers: {[a]: 1}": "one value",
	} {
		_, err := config.ParseWorkers("text", []byte(text))
		require.ErrorContains(t, err, why, "%.40s", text)
		assert.Less(t, len(err.Error()), 200)
	}
}

func TestOwnKeysBeatMergedOnesAndEarlierBeatLater(t *testing.T) {
	workers, err := config.ParseWorkers("text", []byte("workers: {a: {<<: [{owner: first, output: first}, {owner: second, queue: second}], output: own}}"))
	require.NoError(t, err)
	assert.Equal(t, []string{"first", "own", "second"}, []string{workers["a"].Owner, workers["a"].Output, workers["a"].Queue})
}
