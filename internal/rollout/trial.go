package rollout

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wasmworker/wasmworker/abi"
)

// A Trial sends a share of the messages to a canary, until it is known to be as good or worse.
type Trial struct {
	Canary Module
	Share  float64
	Needed int // runs of the canary before it can be promoted
	// Concluded is called at a conclusion, and must not block.
	Concluded func()

	concluded   atomic.Bool
	mu          sync.Mutex
	tally       Tally
	conclusion  Conclusion
	concludedAt time.Time
}

// A Tally is what a trial has seen. Any verdict but ack is a failure.
type Tally struct {
	Runs           int    `json:"runs"`
	Failures       int    `json:"failures"`
	Regressions    int    `json:"regressions"` // the failures that the stable module then acknowledged
	StableRuns     int    `json:"stable_runs"`
	StableFailures int    `json:"stable_failures"`
	LastRegression string `json:"last_regression,omitempty"`
}

// A Conclusion is the end of a trial.
type Conclusion int

// The conclusions.
const (
	Undecided Conclusion = iota
	AsGood
	Worse
)

// Ripening is how long a conclusion in the canary's favour waits for word from [Trial.Undelivered].
const Ripening = time.Second

// State returns what the trial has seen and concluded.
func (t *Trial) State() (Tally, Conclusion) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.conclusion == AsGood && time.Since(t.concludedAt) < Ripening {
		return t.tally, Undecided
	}
	return t.tally, t.conclusion
}

func (t *Trial) countStable(acknowledged bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.conclusion != Undecided {
		return
	}
	if t.tally.StableRuns++; !acknowledged {
		t.tally.StableFailures++
	}
}

// countCanary counts a run, with its failure if it had one, of a message that was acknowledged in
// the end or not.
func (t *Trial) countCanary(failure *abi.Result, acknowledged bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.conclusion != Undecided {
		return
	}
	if t.tally.Runs++; failure != nil {
		t.tally.Failures++
	}
	if failure != nil && acknowledged {
		t.tally.regress(failure)
	}
	t.rejudge()
}

// Undelivered turns an ack that has been counted into a failure: the broker would not take what the
// module wrote. That is known only later, and so can undo a conclusion in the canary's favour.
func (t *Trial) Undelivered(byCanary bool, failure *abi.Result) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.conclusion == Worse:
	case byCanary && t.tally.Failures < t.tally.Runs:
		t.tally.Failures++
		t.tally.regress(failure)
		t.rejudge()
	case !byCanary && t.tally.StableFailures < t.tally.StableRuns:
		t.tally.StableFailures++
	}
}

func (t *Tally) regress(failure *abi.Result) {
	t.Regressions++
	first, _, _ := strings.Cut(failure.Description, "\n")
	t.LastRegression = fmt.Sprintf("%.50s: %.200s", cmp.Or(failure.Reason, failure.Verdict.String()), first)
}

func (t *Trial) rejudge() {
	before := t.conclusion
	t.conclusion = t.tally.judge(t.Needed)
	if t.concluded.Store(t.conclusion != Undecided); t.conclusion != before && t.conclusion != Undecided {
		t.concludedAt = time.Now()
		t.Concluded()
	}
}

// judge compares the canary with the stable module. A regression alone proves little: when a
// dependency fails one call in ten, nine in ten of the canary's failures succeed on the second run.
// So the question is how likely the stable module would be to fail as often.
func (t Tally) judge(needed int) Conclusion {
	failures, runs := t.StableFailures, t.StableRuns
	if runs == 0 { // the canary has all messages, so the stable module is known only by its second runs
		failures, runs = t.Failures-t.Regressions, t.Runs
	}
	usual := float64(failures+1) / float64(runs+2)
	switch {
	case t.Regressions >= 3 && atLeast(t.Failures, t.Runs, usual) < 0.0002: // strict, as it is asked after every run
		return Worse
	case t.Runs < needed:
		return Undecided
	case t.Regressions == 0 || t.Failures*runs <= failures*t.Runs:
		return AsGood
	case t.Runs < 10*needed:
		return Undecided
	case atLeast(t.Failures, t.Runs, usual) < 0.01:
		return Worse
	}
	return AsGood
}

// atLeast is the chance of k or more failures in n runs that each fail with chance p.
func atLeast(k, n int, p float64) (chance float64) {
	if float64(k) <= p*float64(n) {
		return 1 // about a half or more, which decides nothing
	}
	logFactorial := func(n int) float64 {
		value, _ := math.Lgamma(float64(n + 1))
		return value
	}
	term := math.Exp(logFactorial(n) - logFactorial(k) - logFactorial(n-k) + float64(k)*math.Log(p) + float64(n-k)*math.Log1p(-p))
	for ; k <= n && term > chance*1e-6; k++ {
		chance += term
		term *= float64(n-k) / float64(k+1) * p / (1 - p)
	}
	return chance
}

func (t Tally) String() string {
	text := fmt.Sprintf("the canary failed %d of %d messages, and the stable module %d of %d", t.Failures, t.Runs, t.StableFailures, t.StableRuns)
	if t.LastRegression != "" {
		text += "; last: " + t.LastRegression
	}
	return text
}
