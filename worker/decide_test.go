package worker

import (
	"math"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/abi"
)

func TestDecide(t *testing.T) {
	retry := DefaultConfig("q").Retry
	crash := abi.Result{Verdict: abi.Crash, Reason: "Timeout", Description: "too slow", RetryAfter: time.Minute}
	for name, c := range map[string]struct {
		result   abi.Result
		requeues int
		onCrash  abi.Verdict
		want     decision
	}{
		"ack":                  {abi.Result{Verdict: abi.Ack}, 9, abi.Retry, decision{action: abi.Ack}},
		"drop":                 {abi.Result{Verdict: abi.Drop, Reason: "Stale"}, 0, abi.Retry, decision{action: abi.Drop, reason: "Stale"}},
		"first retry":          {abi.Result{Verdict: abi.Retry}, 0, abi.Retry, decision{action: abi.Retry, delay: 2 * time.Second}},
		"last retry":           {abi.Result{Verdict: abi.Retry}, 4, abi.Retry, decision{action: abi.Retry, delay: 10 * time.Second}},
		"chosen delay":         {abi.Result{Verdict: abi.Retry, RetryAfter: time.Minute}, 0, abi.Retry, decision{action: abi.Retry, delay: time.Minute}},
		"chosen delay, capped": {abi.Result{Verdict: abi.Retry, RetryAfter: math.MaxInt64}, 0, abi.Retry, decision{action: abi.Retry, delay: time.Hour}},
		"at the limit":         {abi.Result{Verdict: abi.Retry, Description: "busy"}, 5, abi.Retry, decision{abi.DeadLetter, "AttemptLimitReached", "busy", 0}},
		"dead letter":          {abi.Result{Verdict: abi.DeadLetter}, 0, abi.Retry, decision{action: abi.DeadLetter, reason: "Rejected"}},
		"crash retries":        {crash, 0, abi.Retry, decision{abi.Retry, "Timeout", "too slow", 2 * time.Second}},
		"crash at the limit":   {crash, 5, abi.Retry, decision{abi.DeadLetter, "AttemptLimitReached", "Timeout: too slow", 0}},
		"crash dead-letters":   {crash, 0, abi.DeadLetter, decision{abi.DeadLetter, "Timeout", "too slow", 0}},
		"crash drops":          {crash, 0, abi.Drop, decision{abi.Drop, "Timeout", "too slow", 0}},
		"no such verdict":      {abi.Result{Verdict: 9}, 0, abi.DeadLetter, decision{action: abi.DeadLetter, reason: "Trap"}},
	} {
		assert.Equal(t, c.want, decide(&c.result, c.requeues, retry, c.onCrash), name)
	}
}

func TestBackoff(t *testing.T) {
	for backoff, want := range map[Backoff][]time.Duration{
		Fixed: {3, 3, 3, 3}, Linear: {3, 6, 9, 100}, Exponential: {3, 6, 12, 100},
	} {
		r := Retry{Delay: 3, Backoff: backoff, MaxDelay: 100}
		assert.Equal(t, want, []time.Duration{r.delay(1), r.delay(2), r.delay(3), r.delay(math.MaxInt32)}, backoff)
	}
	assert.Zero(t, Retry{Backoff: Exponential, MaxDelay: time.Hour}.delay(5000))
}

func TestCountDeaths(t *testing.T) {
	start, alone := note{Kind: noteStart}, note{Kind: noteAlone}
	for _, c := range []struct {
		notes   []note
		count   int
		certain bool
	}{{nil, 0, false}, {[]note{start}, 2, false}, {[]note{start, start}, 2, false}, {[]note{alone}, 2, true}, {[]note{start, alone, alone}, 4, true}} {
		count, certain := countDeaths(c.notes)
		assert.Equal(t, c.count, count, c.notes)
		assert.Equal(t, c.certain, certain, c.notes)
	}
}

func TestPrefetchFollowsTheHandler(t *testing.T) {
	assert.Equal(t, 4, prefetchFor(4, time.Second, 100), "a slow handler keeps nothing from other hosts")
	assert.Equal(t, 404, prefetchFor(4, time.Millisecond, 100))
	assert.Equal(t, 2004, prefetchFor(4, 0, 0))
	assert.Equal(t, 68, prefetchFor(4, time.Microsecond, 1<<20), "large bodies are bounded in bytes")

	var changes []int
	p, now := newPrefetch(4, func(n int) { changes = append(changes, n) }), time.Now()
	for _, took := range []time.Duration{10 * time.Microsecond, time.Second} {
		for range 5000 {
			p.observe(now, took, 100)
			now = now.Add(took)
		}
	}
	assert.Equal(t, 2004, changes[0])
	assert.Equal(t, 4, changes[len(changes)-1])
	assert.LessOrEqual(t, len(changes), 3)
}

func TestClipKeepsBothEndsAsValidText(t *testing.T) {
	clipped := clip("first"+strings.Repeat("é", 1000)+"\xfflast", 101)
	assert.True(t, strings.HasPrefix(clipped, "first") && strings.HasSuffix(clipped, "last"), clipped)
	assert.True(t, utf8.ValidString(clipped))
	assert.LessOrEqual(t, len(clipped), 101)
}

// These are in users' brokers and stores, so a later release must come to the same values.
func TestStoredNamesNeverChange(t *testing.T) {
	j := testJob("m-1", `{"n":1}`)
	j.message.Queue = "invoices"
	assert.Equal(t, "wasmworker.notes.491dabd42b00f84e", notesQueue("invoices"))
	assert.Equal(t, "ee9d6d1229e45856d43cc84ecc09c757", j.fingerprint())
	assert.Equal(t, "22ec77e5-75e5-5210-ad29-6f1667194a58", j.offspring(0, &abi.Publication{}).ID)
	assert.Equal(t, "dedupe/5bQoENASne4BzR_fOkn2QpK2", dedupeKey("invoices", "m-1"))
}

func FuzzParseKey(f *testing.F) {
	for _, seed := range []string{"id", "Header:session-id", "json:/a~1b/0", "json:~"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		key, err := ParseKey(text)
		require.Equal(t, err == nil, key.IsSet())
		key.of(testJob("m-1", `{"a/b":[1]}`))
	})
}
