package sdk_test

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/host"
)

var (
	jsonSeed = strings.Fields(`{ "items" : [ ] , "customer" : { "tier" : "" } , "id" : " é \ud834 \udd1e \n \u20ac " ,
		"x" : [ -0.5e+3 , 10 , true , false , null , { "" : [ ] } ] }`)
	jsonPieces = append(strings.Fields(`\ \" \\ \/ \b \f \r \t \x \u \u00 \u0000 \u001F \uD800 \udfff \u+123 0 1 - + . e E tru 𝄞 ' "id"`),
		" ", "\t", "\n", "\r", "\f", "\x00", "\x1f", "\x7f", "\u00a0")
)

// readsJSON holds an SDK's own JSON reader, by way of the orders example, to what encoding/json says of
// mutated orders: whether they are JSON, and what their id is.
func readsJSON(t *testing.T, wasm []byte) {
	runtime, err := host.NewRuntime(host.Options{})
	require.NoError(t, err)
	defer runtime.Close()
	module, err := runtime.Load(t.Context(), wasm, host.Settings{})
	require.NoError(t, err)
	handle := func(payload string) abi.Result {
		result, err := module.Handle(t.Context(), &abi.Message{Payload: []byte(payload)})
		require.NoError(t, err)
		return result
	}

	random, accepted := rand.New(rand.NewPCG(1, 2)), 0
	for range 20_000 {
		pieces := slices.Clone(jsonSeed)
		for range 1 + random.IntN(2) {
			from := [][]string{jsonSeed, jsonPieces, {""}}[random.IntN(3)]
			at := random.IntN(len(pieces))
			pieces = slices.Replace(pieces, at, at+random.IntN(2), from[random.IntN(len(from))])
		}
		payload := strings.Join(pieces, "")
		if random.IntN(20) == 0 {
			payload = strings.ToValidUTF8(payload[:random.IntN(len(payload))], "")
		}
		result := handle(payload)
		id, valid := orderID(payload)
		if !valid {
			require.Equal(t, "InvalidPayload", result.Reason, "%q", payload)
			continue
		}
		accepted++
		var receipt struct{ Order string }
		require.NoError(t, json.Unmarshal(result.Output, &receipt), "%q: %s", payload, result.Description)
		require.Equal(t, id, receipt.Order, "%q", payload)
	}
	require.Greater(t, accepted, 1000)

	order := func(quantity, extra string) string {
		return `{"id":"","customer":{"tier":""},"items":[{"sku":"","unitCents":0,"quantity":` + quantity + `}],"x":` + extra + `}`
	}
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for payload, reason := range map[string]string{
		order("1", nested(255)):            "",
		order("1", nested(256)):            "InvalidPayload",
		order("1", nested(100_000)):        "InvalidPayload",
		order("9223372036854775807", "0"):  "",
		order("9223372036854775808", "0"):  "InvalidPayload",
		order("-9223372036854775808", "0"): "BadQuantity",
		order("18446744073709551617", "0"): "InvalidPayload",
		order("1.5", "0"):                  "InvalidPayload",

		order("1", "["+strings.Repeat(`"\n",`, 100_000)+`"`+strings.Repeat(`\n`, 100_000)+`"]`): "",
	} {
		result := handle(payload)
		require.Equal(t, reason, result.Reason, "%.100s: %s", payload, result.Description)
	}
}

// orderID returns the id of an order that is JSON and has each member that the example needs.
func orderID(payload string) (string, bool) {
	var order map[string]any
	decoder := json.NewDecoder(strings.NewReader(payload))
	decoder.UseNumber()
	if !json.Valid([]byte(payload)) || decoder.Decode(&order) != nil {
		return "", false
	}
	id, hasID := order["id"].(string)
	items, hasItems := order["items"].([]any)
	customer, _ := order["customer"].(map[string]any)
	_, hasTier := customer["tier"].(string)
	return id, hasID && hasItems && len(items) == 0 && hasTier
}
