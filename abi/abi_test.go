package abi_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/abi"
)

func ExampleAppendFields() {
	list := abi.AppendFields(nil, abi.Field{Name: "a", Value: "bc"})
	fmt.Printf("% x\n", list)
	fmt.Println(abi.ParseFields(list))
	// Output:
	// 01 00 00 00 61 02 00 00 00 62 63
	// [{a bc}] <nil>
}

func TestAFieldListThatIsCutShortIsRefused(t *testing.T) {
	list := abi.AppendFields(nil, abi.Field{Name: "name", Value: "value"})
	for cut := 1; cut < len(list); cut++ {
		_, err := abi.ParseFields(list[:cut])
		require.ErrorIs(t, err, abi.ErrFields, "at %d", cut)
	}
}

func FuzzParseFields(f *testing.F) {
	f.Add(abi.AppendFields(nil, abi.Field{Name: ":url", Value: "x"}, abi.Field{}))
	f.Add([]byte{0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, list []byte) {
		if fields, err := abi.ParseFields(list); err == nil {
			require.Equal(t, string(list), string(abi.AppendFields(nil, fields...)))
		}
	})
}
