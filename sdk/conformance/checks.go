package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/host"
)

const (
	// words has what careless code mangles: format verbs, quotes, and characters of 2, 3 and 4 bytes.
	words = `100%s {0} "né" \ € 𝄞`
	// binary is not UTF-8, and goes on past a zero.
	binary = "a\x00\xff\xfe\r\n\x80z"
)

var checks = []struct {
	name string
	run  func(*kit)
}{
	{"the module is a reactor that resets to a snapshot", snapshots},
	{"payload and output are bytes", echoes},
	{"metadata", metadata},
	{"verdicts, reasons and the delay", verdicts},
	{"a panic is a crash with its message", panics},
	{"log levels", logs},
	{"each message starts from the initial state", startsClean},
	{"random numbers differ", random},
	{"the clock is real", clock},
	{"the environment", environment},
	{"HTTP", requests},
	{"key-value", keyValue},
	{"publish", publishes},
	{"a denied call names its setting", denials},
}

func snapshots(k *kit) {
	info := k.granted.Info()
	if k.equal("the kind", info.Kind, "reactor"); info.Reset == host.ResetInitialise {
		k.fail("it is initialised anew for each message: %s", info.ResetWhy)
	}
}

func echoes(k *kit) {
	for _, payload := range []string{words, "", binary, strings.Repeat(binary, 1<<16), "x"} {
		k.equal("the output", k.output("echo", payload), payload)
	}
}

func metadata(k *kit) {
	full := message("metadata", "", "Mixed-Case", words, "empty", "", "long", strings.Repeat("v", 5000))
	full.ID, full.CorrelationID, full.TraceID = strings.Repeat("i", 200), words, "trace"
	full.Queue, full.Exchange, full.RoutingKey, full.ContentType = "queue", "exchange", "key", "text/plain"
	full.Attempt, full.EnqueuedAt = 3, time.UnixMilli(1_800_000_000_123)

	for _, m := range []*abi.Message{full, message("metadata", "")} {
		want := []string{
			m.ID, m.CorrelationID, m.TraceID, m.Queue, m.Exchange, m.RoutingKey, m.ContentType,
			strconv.Itoa(m.Attempt), fmt.Sprint(max(m.EnqueuedAt.UnixMilli(), 0)), "DEADLINE",
		}
		fixed := len(want)
		for _, header := range m.Headers {
			want = append(want, header.Name+"="+header.Value)
		}
		began := time.Now()
		got := strings.Split(strings.TrimSuffix(string(k.run(k.granted, m, abi.Ack).Output), "\n"), "\n")
		if k.equal("the number of lines", len(got), len(want)); len(got) != len(want) {
			continue
		}
		k.between("the deadline", got[fixed-1], began.Add(timeout), time.Now().Add(timeout))
		got[fixed-1] = "DEADLINE"
		slices.Sort(got[fixed:])
		slices.Sort(want[fixed:])
		for i := range want {
			k.equal(fmt.Sprint("line ", i+1), got[i], want[i])
		}
	}
}

// between allows for a language whose clock counts whole seconds.
func (k *kit) between(what, milliseconds string, earliest, latest time.Time) {
	ms, err := strconv.ParseInt(strings.TrimSpace(milliseconds), 10, 64)
	if err != nil || ms < earliest.UnixMilli()-1000 || ms > latest.UnixMilli()+1000 {
		k.fail("%s is %.40q, not about %d", what, milliseconds, earliest.UnixMilli())
	}
}

func verdicts(k *kit) {
	for _, want := range []struct {
		scenario, reason string
		verdict          abi.Verdict
		delay            time.Duration
	}{
		{"retry-after", "Busy", abi.Retry, 1500 * time.Millisecond},
		{"retry", "", abi.Retry, 0},
		{"dead-letter", "Unwanted", abi.DeadLetter, 0},
		{"drop", "Stale", abi.Drop, 0},
	} {
		for _, description := range []string{words, ""} {
			got := k.run(k.granted, message(want.scenario, description), want.verdict)
			k.equal("the reason of "+want.scenario, got.Reason, want.reason)
			k.equal("the description of "+want.scenario, got.Description, description)
			k.equal("the delay of "+want.scenario, got.RetryAfter, want.delay)
		}
	}
}

func panics(k *kit) {
	k.contains("the description", k.run(k.granted, message("panic", words), abi.Crash).Description, words)
	k.equal("the next message's output", k.output("echo", words), words)
}

func logs(k *kit) {
	k.logs.Reset()
	k.output("log", words)
	want := ""
	for _, level := range []string{"DEBUG", "INFO", "WARN", "ERROR"} {
		want += fmt.Sprintf(`{"level":%q,"msg":%q}`+"\n", level, words)
	}
	k.equal("the log", k.logs.String(), want)
}

func startsClean(k *kit) {
	for range 3 {
		k.equal("the count", k.output("count", ""), "101\n")
	}
}

func random(k *kit) {
	const draws = 20
	seen := map[string]bool{}
	for range draws {
		seen[k.output("random", "")] = true
	}
	// One repeat may be chance, where a generator gives only 31 bits.
	if len(seen) < draws-1 {
		k.fail("%d messages drew only %d different numbers", draws, len(seen))
	}
}

func clock(k *kit) {
	began := time.Now()
	k.between("the time", k.output("clock", ""), began, time.Now())
}

func environment(k *kit) {
	for name, want := range map[string]string{"COLOUR": "a=é", "COLOU": "", "UNSET": ""} {
		k.equal(name, k.output("env", name), want+"\n")
	}
}

func requests(k *kit) {
	for _, body := range []string{binary, "", strings.Repeat(words, 10_000)} {
		k.equal("the output", k.output("http", body, "url", k.server.URL+"/a?b=c"), "418\nPUT /a?b=c why\n"+body)
	}
	for want, url := range map[int32]string{abi.StatusFailed: k.server.URL + "/hang-up", abi.StatusInvalid: "/no-origin"} {
		status, _, _ := strings.Cut(k.output("http", "x", "url", url), "\n")
		k.equal("the status of a request to "+url, status, want)
	}
}

func keyValue(k *kit) {
	for i, step := range []struct {
		scenario, payload, want string
		ttl                     time.Duration // of the last write
	}{
		{"kv-get", "", "absent", 0},
		{"kv-add", binary, "true\n", time.Minute},
		{"kv-add", "second", "false\n", time.Minute},
		{"kv-get", "", binary, time.Minute},
		{"kv-set", "", "", 0},
		{"kv-get", "", "", 0},
		{"kv-set", words, "", 0},
		{"kv-get", "", words, 0},
		{"kv-delete", "", "", 0},
		{"kv-delete", "", "", 0},
		{"kv-get", "", "absent", 0},
	} {
		what := fmt.Sprintf("step %d, %s", i+1, step.scenario)
		k.equal("the output of "+what, k.output(step.scenario, step.payload), step.want)
		k.equal("the expiry after "+what, k.store.ttl, step.ttl)
	}
}

func publishes(k *kit) {
	k.equal("what was published", k.run(k.granted, message("publish", binary, "name", "colour"), abi.Ack).Published, []abi.Publication{
		{Queue: "next", Body: []byte(binary)},
		{
			Exchange: "events", RoutingKey: "a.b", CorrelationID: "thread", ContentType: "text/plain", Priority: 7,
			Delay: 2500 * time.Millisecond, Headers: []abi.Field{{Name: "colour", Value: "blue"}}, Body: []byte(binary),
		},
	})
	// A header must not pass for an argument.
	k.run(k.granted, message("publish", "", "name", abi.FieldRoutingKey), abi.Retry)
}

func denials(k *kit) {
	for scenario, setting := range map[string]string{
		"kv-get": "allow.kv", "kv-set": "allow.kv", "kv-add": "allow.kv", "kv-delete": "allow.kv", "publish": "allow.publish",
	} {
		result := k.run(k.denied, message(scenario, "x", "name", "colour"), abi.Retry)
		k.contains("the description of "+scenario, result.Description, setting)
	}
	status, cause, _ := strings.Cut(string(k.run(k.denied, message("http", "x", "url", k.server.URL), abi.Ack).Output), "\n")
	k.equal("the status of a request", status, abi.StatusDenied)
	k.contains("its cause", cause, "allow.http")
}
