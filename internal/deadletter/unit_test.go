package deadletter

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/worker"
)

func sight(m broker.Message) *sighting {
	return &sighting{Delivery: &broker.Delivery{Message: m}, failure: readFailure(&m)}
}

func TestFailuresOfOtherSoftware(t *testing.T) {
	when := epoch.Add(123456 * time.Microsecond)
	death := []any{map[string]any{"reason": "rejected", "queue": "q", "count": int64(2), "time": epoch}, map[string]any{"queue": "older"}}
	for name, c := range map[string]struct {
		headers map[string]any
		want    failure
	}{
		"none":    {nil, failure{reason: ReasonUnknown}},
		"garbage": {map[string]any{"x-death": []any{7}, "NServiceBus.TimeOfFailure": "soon"}, failure{reason: ReasonUnknown}},
		"RabbitMQ": {map[string]any{"x-death": death}, failure{
			reason: "rejected", description: `RabbitMQ took it from "q": a consumer rejected it`, queue: "q", attempts: 2, at: epoch,
		}},
		"MassTransit": {map[string]any{
			"MT-Reason": []byte("fault"), "MT-Fault-ExceptionType": "System.TimeoutException", "MT-Fault-Message": "late",
			"MT-Fault-StackTrace": "at Pay()", "MT-Fault-Timestamp": "2027-01-01T03:00:00.1234560Z", "MT-Fault-RetryCount": int32(3),
			"MT-Fault-InputAddress": "rabbitmq://localhost/shop/pay?bind=true", "x-death": death,
		}, failure{reason: "System.TimeoutException", description: "late", stack: "at Pay()", queue: "pay", attempts: 4, at: when}},
		"NServiceBus": {map[string]any{
			"NServiceBus.ExceptionInfo.ExceptionType": "System.Exception", "NServiceBus.ExceptionInfo.Message": "no",
			"NServiceBus.ExceptionInfo.StackTrace": "at Ship()", "NServiceBus.FailedQ": "ship",
			"NServiceBus.TimeOfFailure": "2027-01-01 03:00:00:123456 Z",
		}, failure{reason: "System.Exception", description: "no", stack: "at Ship()", queue: "ship", at: when}},
	} {
		m := broker.Message{Headers: c.headers}
		assert.Equal(t, c.want, readFailure(&m), name)
		assert.Equal(t, map[string]any{worker.HeaderReplayed: "true"}, revive(m, &ReplayOptions{}).Headers, name)
	}
}

func TestRevivedBody(t *testing.T) {
	const old = `{"Payload":{"n":1},"RequeueCount":5,"MessageId":"m","EnqueuedAt":"2027-01-01T03:00:00Z","TraceId":"t","Version":2,"X":1}`
	reset := strings.Replace(old, ":5,", ":0,", 1)
	for name, c := range map[string]struct {
		body, contentType string
		options           ReplayOptions
		want              string
	}{
		"an envelope":            {old, "", ReplayOptions{}, reset},
		"a mark and two counts":  {"\ufeff" + `{"requeuecount":"3","Payload":1,"RequeueCount": 9 }`, "", ReplayOptions{}, "\ufeff" + `{"requeuecount":0,"Payload":1,"RequeueCount": 0 }`},
		"a bare payload":         {`{"RequeueCount":5}`, "", ReplayOptions{}, `{"RequeueCount":5}`},
		"not JSON":               {old + "!", "", ReplayOptions{}, old + "!"},
		"opaque":                 {old, "", ReplayOptions{Bytes: true}, old},
		"a format of its own":    {old, "application/cloudevents+json", ReplayOptions{}, old},
		"mended payload":         {old, "", ReplayOptions{Body: []byte(`{"n":2}`)}, strings.Replace(reset, `"n":1`, `"n":2`, 1)},
		"mended envelope":        {"?", "", ReplayOptions{Body: []byte(old)}, reset},
		"mended opaque, to none": {old, "", ReplayOptions{Body: []byte{}, Bytes: true}, ""},
	} {
		assert.Equal(t, c.want, string(revive(broker.Message{Body: []byte(c.body), ContentType: c.contentType}, &c.options).Body), name)
	}
}

func TestPattern(t *testing.T) {
	for description, want := range map[string]string{
		"invoice 7 is unknown.":                                  "invoice # is unknown.",
		"no order 3f2a9c1e-dead-beef-8000-00000000abcd.":         "no order #.",
		"dial tcp 10.0.0.7:5432: timeout after 1.5s":             "dial tcp #:#: timeout after #",
		`ann@example.com lacks "email" at 2027-01-01T03:00:00Z`:  `# lacks "email" at #:#:#`,
		"GET /customers/c_81x/cards... commit deadbeefcafe\xff ": "GET /customers/#/cards... commit #\xff",
		"請求書123が見つかりません":                                         "請求書#が見つかりません",
	} {
		assert.Equal(t, want, pattern(description))
	}
}

func letters(n int) (word string) {
	for ; n > 0; n /= 20 {
		word += string(rune('g' + n%20))
	}
	return word
}

func TestGroupsAreBoundedAndTheirKeysSelectThem(t *testing.T) {
	for name, noisy := range map[string]string{"descriptions": worker.HeaderDescription, "reasons": worker.HeaderReason} {
		var all []*sighting
		for n := range 2 * MaxGroups {
			headers := map[string]any{worker.HeaderDescription: "the ledger is down", worker.HeaderFailedAt: at(n % 7).Format(time.RFC3339)}
			if n%4 > 0 {
				headers[noisy] = "there is no customer " + letters(n)
			}
			all = append(all, sight(broker.Message{ID: id(n), Headers: headers}))
		}
		sum := func() []Group {
			tally := &tally{groups: map[cause]*Group{}}
			for _, s := range all {
				tally.add(&s.failure, s.id)
			}
			return tally.sorted()
		}
		groups := sum()
		slices.Reverse(all)
		require.Equal(t, groups, sum(), name)
		if noisy == worker.HeaderDescription {
			require.Len(t, groups, 2)
			assert.Equal(t, []string{"there is no customer …", "the ledger is down"}, []string{groups[0].Description, groups[1].Description})
		}
		total := 0
		for _, g := range groups {
			f, err := Queue{}.filter(Selector{Group: g.Key})
			require.NoError(t, err)
			assert.Len(t, slices.DeleteFunc(slices.Clone(all), func(s *sighting) bool { return !f.picks(s) }), g.Count, name)
			total += g.Count
		}
		assert.Equal(t, len(all), total, name)
	}
}

func TestSorterAgreesWithSort(t *testing.T) {
	random, dir := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	for range 150 {
		s := &sorter{dir: dir, limit: random.IntN(3) * random.IntN(60), budget: 1 << random.IntN(15)}
		var want, got []key
		for range random.IntN(150) {
			k := key{random.Int64N(20) - 10, id(random.IntN(3)), random.Uint64N(2)}
			if want = append(want, k); !s.isPast(k.at) {
				require.NoError(t, s.add(k, fmt.Append(nil, k)))
			}
			require.LessOrEqual(t, s.size, s.budget)
		}
		require.NoError(t, s.each(func(k key, data []byte) error {
			got = append(got, k)
			assert.Equal(t, fmt.Sprint(k), string(data))
			return nil
		}))
		s.close()
		if slices.SortFunc(want, key.compare); s.limit > 0 {
			want = want[:min(s.limit, len(want))]
		}
		require.Equal(t, want, got)
	}
}

func TestAnyHeaderCanBeShown(t *testing.T) {
	far := time.Unix(1_800_000_000_000, 0) // milliseconds, written for seconds
	packed, err := packLetter(sight(broker.Message{Timestamp: far, Headers: map[string]any{
		"time": far, "nan": []any{math.NaN()}, "big": int64(1<<53 + 1), "bytes": []byte{0xff},
		"x-death": []any{map[string]any{"reason": "expired", "time": far}},
	}}))
	require.NoError(t, err)
	l, err := unpackLetter(packed)
	require.NoError(t, err)
	m, err := l.Original()
	require.NoError(t, err)
	assert.Equal(t, []string{"9007199254740993", `["NaN"]`, "/w==", ""}, []string{m.Header("big"), m.Header("nan"), m.Header("bytes"), m.Header("x-death")})
}

func TestParseShownTakesNoOrdinaryPayload(t *testing.T) {
	shown, err := json.Marshal(sight(broker.Message{Body: []byte("x")}).letter())
	require.NoError(t, err)
	_, ok := ParseShown(append(shown, '\n'))
	require.True(t, ok)
	edit := func(from, to string) string { return strings.Replace(string(shown), from, to, 1) }
	for _, other := range []string{
		``, `null`, `[]`, `{"id":"1","payload":"x","payload_encoding":"string"}`, string(shown) + string(shown),
		edit(`{`, `{"more":1,`), edit(`"id"`, `"ID"`), edit(`"string"`, `"hex"`), edit(`"attempts":0`, `"attempts":"0"`),
	} {
		_, ok := ParseShown([]byte(other))
		assert.False(t, ok, other)
	}
}

// FuzzLetter takes a letter through all that reads its text, and back from what dlq prints.
func FuzzLetter(f *testing.F) {
	f.Add([]byte(`{"Payload":1,"RequeueCount":2}`), "invoice 7...")
	f.Add([]byte("\xff\n"), "2027-01-01 03:00:00:123456 Z")
	f.Add([]byte("\ufeff{}"), cursor{key{1, "a", 2}, 3}.String())
	f.Fuzz(func(t *testing.T, body []byte, text string) {
		ParseShown(body)
		if c, err := parseCursor(text); err == nil {
			again, _ := parseCursor(c.String())
			require.Equal(t, c, again)
		}
		require.LessOrEqual(t, len(pattern(text)), maxPattern+len(various))

		m := broker.Message{ID: "m", Body: body, Headers: map[string]any{"NServiceBus.TimeOfFailure": text, "NServiceBus.FailedQ": text}}
		shown, err := json.Marshal(sight(m).letter())
		require.NoError(t, err)
		l, ok := ParseShown(shown)
		require.True(t, ok)
		original, err := l.Original()
		require.NoError(t, err)
		require.Equal(t, string(body), string(original.Body))

		before, _ := worker.Decode(m, "", false)
		after, _ := worker.Decode(revive(m, &ReplayOptions{}), "", false)
		require.Equal(t, []any{1, before.ID, string(before.Payload)}, []any{after.Attempt, after.ID, string(after.Payload)})
	})
}
