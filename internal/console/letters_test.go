package console_test

import (
	"strings"
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/internal/testkit/program"
)

func (r *rig) deadLetters(t *testing.T) {
	b := r.signedIn(t, "#/workers/mail/dead-letters")
	b.see(".state", "No dead letters")
	const odd = `{ "Do":"panic","Say":"` + markup + `","N":12345678901234567890123,"F":1.10}`
	b.command(strings.Repeat(`{"Do":"reject","Say":"no such customer"}`+"\n", 30)+odd, "send mail --lines")
	b.see(".tabs .tally", "31")
	b.click("button", "Refresh")
	b.see(".group", "30Unwanted")
	b.awaitCount(".row", 25)
	b.click(".pager button", "Next")
	b.awaitCount(".row", 6)

	b.enter("[type=search]", "onerror")
	b.click("button", "Search")
	b.awaitCount(".group", 1)
	b.click(".row summary", markup)
	b.see(".payload", `"N": 12345678901234567890123`)
	b.see(".trace", "main.act")
	b.awaitCount("main img, #made", 0)

	b.command("", "pause mail") // so that what is replayed can be seen in the queue
	b.click("button", "Edit and replay")
	assert.Equal(t, odd, b.eval(`() => document.querySelector("textarea").value`))
	mended := strings.Replace(odd, "panic", "well", 1)
	b.enter("[name=body]", mended)
	b.confirm("Replay", "Replayed the mended message")
	assert.Equal(t, mended, b.command("", "queue peek mail")[0]["payload"])

	b.click(".state button", "Show all")
	b.see(".group", "30Unwanted")
	b.click(".row summary", "no such customer")
	b.click(".opened button", "Discard")
	b.see("dialog", "1 dead letter will be removed for good")
	require.NoError(t, b.page.Keyboard.Type(input.Enter)) // the focus is on Cancel
	b.awaitCount("dialog", 0)
	assert.Len(t, b.command("", "dlq list mail --all"), 30)
	b.click(".opened button", "Discard")
	b.confirm("Discard", "Discarded 1 dead letter")

	b.click(".group", "29Unwanted")
	b.click("button", "Replay matching")
	b.see("dialog", "29 dead letters will go back")
	b.enter("[name=rate]", "200")
	b.confirm("Replay", "Replayed 29 dead letters")
	assert.Empty(t, b.command("", "dlq list mail --all"))
	assert.Len(t, b.command("", "queue peek mail --limit 100"), 30)
}

func (r *rig) twins(t *testing.T) {
	b := r.signedIn(t, "#/")
	// Other software's letters have no time of failure to tell them apart, and a text area would change these line endings.
	for _, name := range []string{"one", "two", "three"} {
		b.command("{\r\n\"Say\":\""+name+"\"}", "send jobs.dlq --id twin")
	}
	b.command("", "pause jobs")
	defer b.command("", "resume jobs")
	before := b.command("", "dlq list jobs --all")
	b.visit("#/workers/jobs/dead-letters")
	b.see(".group", "3Unknown")
	b.click(".row:nth-child(2) summary", "")
	b.click("button", "Edit and replay")
	b.enter("[name=body]", "{\n}")
	b.confirm("Replay", "Replayed the mended message")
	assert.Equal(t, "{\r\n}", b.command("", "queue peek jobs")[0]["payload"])
	assert.Equal(t, []program.Line{before[0], before[2]}, b.command("", "dlq list jobs --all"))
}

func (r *rig) strangers(t *testing.T) {
	b := r.signedIn(t, "#/")
	b.command("{}", "send errors --id ours --header wasmworker-queue=shared --header wasmworker-reason=Rejected")
	b.command("{}", "send errors --id theirs --header NServiceBus.FailedQ=elsewhere --header NServiceBus.ExceptionInfo.ExceptionType=Oops")
	b.visit("#/workers/shared/dead-letters")
	b.see(".group", "Rejected")
	b.click("button", "Replay all")
	b.see("dialog [role=alert]", "failed in another queue")
	b.see("dialog [role=status]", "1 dead letter will go back")
	b.click("dialog footer button", "Replay")
	b.click("dialog footer button", "Close")
	b.awaitCount(".row", 1)
	assert.Equal(t, "ours", b.command("", "queue peek shared")[0]["id"])
	assert.Equal(t, "theirs", b.command("", "queue peek errors")[0]["id"])
}
