package broker_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/wasmworker/wasmworker/broker"
)

func ExampleMessage_Header() {
	m := broker.Message{Headers: map[string]any{"Session-Id": []byte("customer-7"), "tries": int32(3)}}
	fmt.Println(m.Header("session-id"), m.Header("tries"))
	// Output: customer-7 3
}

func TestHeaderText(t *testing.T) {
	for want, value := range map[string]any{
		"": nil, "true": true, "1.5": 1.5, "NaN": math.NaN(), "9007199254740993": int64(9007199254740993),
		"2027-01-01T00:00:00Z": time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), `{"a":[1,"b"]}`: map[string]any{"a": []any{1, "b"}},
	} {
		assert.Equal(t, want, broker.HeaderText(value))
	}
}
