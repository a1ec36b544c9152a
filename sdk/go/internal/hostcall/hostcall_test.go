package hostcall

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/abi"
)

func FuzzParseFields(f *testing.F) {
	f.Add(AppendField(AppendField(nil, "a", "1"), "a", ""))
	f.Add([]byte{0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, list []byte) {
		got := ParseFields(list)
		if fields, err := abi.ParseFields(list); err == nil {
			want := map[string][]string{}
			for _, field := range fields {
				want[field.Name] = append(want[field.Name], field.Value)
			}
			require.Equal(t, want, got)
		}
	})
}
