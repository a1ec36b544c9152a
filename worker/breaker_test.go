package worker

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/wasmworker/wasmworker/abi"
)

func TestWhatOpensABreaker(t *testing.T) {
	verdicts := map[rune]abi.Verdict{'a': abi.Ack, 'r': abi.Retry, 'c': abi.Crash, 'd': abi.DeadLetter}
	for _, c := range []struct {
		runs   string // one a second
		within time.Duration
		open   bool
	}{
		{"rrrrrrrrrrr", 0, false},
		{"rrrrrrcccccc", 0, true},
		{"aaaaaaaaaaaaaaaaaaaarrrrrrrarrrr", 0, true},
		{"rrrrarrrrarrrrarrrra", 0, false},
		{"dddddddddddddddd", 0, false},
		{"rrrrrrrrrr", time.Minute, true},
		{"rrrrrrrrrrrrrrrrrrrr", 5 * time.Second, false},
	} {
		b := &breaker{Breaker: Breaker{FailureRate: 0.9, Runs: 12, Within: c.within, Pause: time.Hour}, log: slog.New(slog.DiscardHandler)}
		for i, letter := range c.runs {
			b.observe(&job{}, verdicts[letter], time.Unix(int64(i), 0))
		}
		assert.Equal(t, c.open, b.isOpen(), c.runs)
	}
}

func TestAnOpenBreakerProbesAndDoesNotSpareForEver(t *testing.T) {
	b := &breaker{Breaker: Breaker{FailureRate: 1, Runs: 1, Pause: time.Minute}, log: slog.New(slog.DiscardHandler)}
	now, j := time.Now(), &job{}
	assert.False(t, b.observe(j, abi.Retry, now), "the run that opens it counts")
	assert.NotNil(t, b.admit(j, now.Add(time.Second)))
	b.observe(j, abi.Ack, now)
	assert.True(t, b.isOpen(), "only a probe closes it")

	now = now.Add(time.Minute)
	assert.Nil(t, b.admit(j, now))
	assert.NotNil(t, b.admit(&job{}, now), "one probe a pause")
	assert.True(t, b.observe(j, abi.Retry, now))
	assert.False(t, b.observe(j, abi.Retry, now.Add(breakerPatience)))
	assert.False(t, b.observe(j, abi.Ack, now))
	assert.False(t, b.isOpen())
}
