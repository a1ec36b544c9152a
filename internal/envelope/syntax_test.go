package envelope

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// agree compares the check with the standard library's, which has the same limit on depth.
func agree(t testing.TB, body []byte) (valid bool) {
	var seen []member
	err := scan(body, func(m member) { seen = append(seen, m) })
	if json.Valid(body) != (err == nil) {
		t.Fatalf("%.200q: %v", body, err)
	}
	if err != nil {
		require.NotContains(t, err.Error(), "malformed", "the error names no cause")
	}
	for _, m := range seen {
		require.True(t, json.Valid(m.name) && json.Valid(m.value), "%q", body)
	}
	return err == nil
}

var pieces = []string{
	"{", "}", "[", "]", ",", ",", ":", `"a":`, `{"a":`, `"`, `""`, `"0123456789é"`, `\`, `\"`, `\\`, `\n`, `\x`, `\u`, `\ud83d`, "00eG", "00e9",
	" ", "\t\r\n", "\x00", "\x1f", "\x7f", "\xa2", "\xdc", "\v", "0", "1", "19", "-", "+", ".", "e", "E", "true", "false", "null", "nul", "N", "/", "!", "#",
}

func TestTheCheckAgreesWithTheStandardLibrary(t *testing.T) {
	r, valid := rand.New(rand.NewPCG(1, 2)), 0
	for range 100_000 {
		var text string
		for range 1 + r.IntN(4) {
			text += pieces[r.IntN(len(pieces))]
		}
		frame := []string{"_", "[_]", `{"a":_}`, `{"a":1_}`, `[{_}]`, `[{"a":[]_}, 1]`, `"_"`, `["123_", 123456789]`, `[1_]`}[r.IntN(9)]
		if agree(t, []byte(strings.Replace(frame, "_", text, 1))) {
			valid++
		}
	}
	require.Greater(t, valid, 10_000)

	for depth, valid := range map[int]bool{maxDepth: true, maxDepth + 1: false} {
		require.Equal(t, valid, agree(t, []byte(strings.Repeat("[", depth)+strings.Repeat("]", depth))))
		require.Equal(t, valid, agree(t, []byte(strings.Repeat(`{"a":`, depth)+"1"+strings.Repeat("}", depth))))
	}
}

func FuzzSyntax(f *testing.F) {
	f.Add([]byte(` {"a\u00e9\n": [1, -0.5e+7, true, false, null, {}, {"b": "0123456789"}], "c": []} `))
	f.Fuzz(func(t *testing.T, body []byte) { agree(t, body) })
}
