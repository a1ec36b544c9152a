package main

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/chaos/script"
	"github.com/wasmworker/wasmworker/worker"
)

func kindsOf(a account) (kinds []breach) {
	for _, kind := range breaches {
		for range a.breaches[kind] {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func TestCheckEndings(t *testing.T) {
	failing := func(n int) message { return message{confirmed: true, Script: script.Script{Fails: n}} }
	good, poison := failing(0), message{confirmed: true, poison: true}
	for name, c := range map[string]struct {
		message
		endings []ending
		want    []breach
	}{
		"an output":               {good, []ending{{attempt: 1}}, nil},
		"no ending":               {good, nil, []breach{lost}},
		"never confirmed":         {message{}, nil, nil},
		"unconfirmed, and wrong":  {message{}, []ending{{attempt: 2}}, []breach{wrongEnding}},
		"deleted with its queue":  {message{confirmed: true, forfeit: true}, nil, nil},
		"the last attempt":        {failing(maxRequeues), []ending{{attempt: maxRequeues + 1}}, nil},
		"at the limit":            {failing(9), []ending{{reason: abi.ReasonAttemptLimit, attempt: maxRequeues + 1}}, nil},
		"given up too soon":       {failing(9), []ending{{reason: abi.ReasonAttemptLimit, attempt: maxRequeues}}, []breach{wrongEnding}},
		"past the limit":          {failing(maxRequeues + 1), []ending{{attempt: maxRequeues + 2}}, []breach{pastLimit}},
		"charged for a drain":     {good, []ending{{attempt: 2}}, []breach{wrongEnding}},
		"a needless dead letter":  {good, []ending{{reason: abi.ReasonTimeout, attempt: 1}}, []breach{wrongEnding}},
		"an innocent":             {good, []ending{{reason: abi.ReasonDeliveryLimit, attempt: 1}}, []breach{innocent}},
		"an innocent's duplicate": {good, []ending{{attempt: 1}, {reason: abi.ReasonDeliveryLimit, attempt: 1}}, []breach{innocent}},
		"poison":                  {poison, []ending{{reason: abi.ReasonDeliveryLimit, attempt: 1}}, nil},
		"malformed, and run":      {message{confirmed: true, malformed: true}, []ending{{attempt: 1}}, []breach{wrongEnding}},
		"damaged":                 {good, []ending{{attempt: 1, damaged: true}}, []breach{lost, wrongEnding}},
		"never sent":              {good, []ending{{attempt: 1}, {n: 1, attempt: 1}}, []breach{wrongEnding}},
	} {
		assert.Equal(t, c.want, kindsOf(check([]message{c.message}, c.endings)), name)
	}
}

func TestCheckCounts(t *testing.T) {
	messages := []message{{confirmed: true}, {confirmed: true, malformed: true}, {confirmed: true, forfeit: true}, {}}
	got := check(messages, []ending{{attempt: 1}, {attempt: 1}, {attempt: 1, at: 5}, {n: 1, reason: abi.ReasonInvalidMessage, attempt: 1}, {n: 3, attempt: 1}})
	assert.Equal(t, account{confirmed: 3, outputs: 1, deadLetters: 1, forfeited: 1, duplicates: 2, reruns: 1, breaches: map[breach][]string{}}, got)
}

// Each run is a message's number. 0 to 3 have one key, 4 and 5 another, 6 has none, and 7 has the
// first and was never confirmed.
func TestCheckOrder(t *testing.T) {
	messages := append(copies(4, message{key: "a", confirmed: true}), copies(2, message{key: "b", confirmed: true})...)
	messages = append(messages, message{confirmed: true}, message{key: "a"})
	for runs, inOrder := range map[string]bool{
		"0123456":     true,
		"6405123":     true,
		"70123456":    true,
		"012123456":   true,
		"01230123456": true,
		"0213456":     false,
		"1023456":     false,
		"0123546":     false,
		"10123456":    false,
		"01213456":    false,
		"01232456":    false,
	} {
		var endings []ending
		for at, n := range runs {
			endings = append(endings, ending{n: int(n - '0'), attempt: 1, at: int64(at)})
		}
		rand.New(rand.NewPCG(1, 1)).Shuffle(len(endings), func(i, j int) { endings[i], endings[j] = endings[j], endings[i] })
		a := check(messages, endings)
		assert.Equal(t, inOrder, len(a.breaches[outOfOrder]) == 0, runs)
		assert.Len(t, kindsOf(a), len(a.breaches[outOfOrder]), runs)
	}
}

func TestADeadLetterMustHaveTheMessagesBytes(t *testing.T) {
	for body, want := range map[string][]breach{
		`{"Payload":{"N":0,"Reject":true},"RequeueCount":0}`: nil,
		`{"N":0}`: {lost, wrongEnding},
	} {
		l := ledger{messages: []message{{confirmed: true, Script: script.Script{Reject: true}}}, ended: make([]bool, 1)}
		l.record(&broker.Delivery{Message: broker.Message{ID: "0", Body: []byte(body), Headers: map[string]any{
			worker.HeaderReason: script.Rejected, worker.HeaderAttempts: "1", worker.HeaderFailedAt: "2027-01-01T09:30:00.000001Z",
		}}})
		assert.Equal(t, want, kindsOf(l.account()), body)
	}
}
