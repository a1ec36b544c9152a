package e2e

import (
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/internal/testkit"
	"github.com/wasmworker/wasmworker/internal/testkit/program"
	"github.com/wasmworker/wasmworker/internal/testkit/valkey"
)

func TestAWatchedModuleIsSwappedHoweverItIsReplaced(t *testing.T) {
	s := newSite(t)
	// As Kubernetes mounts a volume.
	s.saying("volume/..1/m.wasm", "first", abi.Ack)
	require.NoError(t, os.Symlink("..1", s.path("volume/..data")))
	require.NoError(t, os.Symlink("..data/m.wasm", s.path("volume/m.wasm")))
	s.write("wasmworker.yaml", "workers: {jobs: {module: volume/m.wasm, output: done}}")
	h := s.start()
	runs := func(digest string) {
		h.await("module swapped", `"module":"`+digest)
		s.must("{}", "send jobs")
		s.awaitCount("done", 1)
		assert.Contains(t, s.read("volume/m.wasm"), s.peek("done")[0]["payload"])
		s.must("", "queue purge done")
	}

	digest := s.saying("volume/..2/m.wasm", "flipped", abi.Ack)
	require.NoError(t, os.Symlink("..2", s.path("volume/..data_tmp")))
	require.NoError(t, os.Rename(s.path("volume/..data_tmp"), s.path("volume/..data")))
	require.NoError(t, os.RemoveAll(s.path("volume/..1")))
	runs(digest)

	runs(s.saying("volume/m.wasm", "written", abi.Ack))

	digest = s.saying("next.wasm", "renamed", abi.Ack)
	require.NoError(t, os.Rename(s.path("next.wasm"), s.path("volume/m.wasm")))
	runs(digest)

	whole := s.read("volume/m.wasm")
	s.write("volume/m.wasm", whole[:len(whole)/2])
	h.await("module refused")
	assert.Subset(t, s.query("status jobs")[0], program.Line{"module": digest, "state": "running"})
	assert.Contains(t, s.must("", "status").Stdout, "a module was refused")
	s.write("volume/m.wasm", whole)
	s.awaitStatus("jobs", "module_error", nil)

	refused := s.try("", "deploy jobs puppet.wasm")
	assert.Equal(t, 2, refused.Status)
	assert.Contains(t, refused.Stderr, "from a path")
}

func TestARunningMessageFinishesOnTheOldModule(t *testing.T) {
	s := newSite(t)
	g := s.gate()
	s.write("wasmworker.yaml", "workers: {jobs: {module: managed, output: done, "+g.allow()+"}}")
	s.listen()
	assert.Contains(t, s.must("", "status").Stdout, "waits for `wasmworker deploy")
	s.must("", "deploy jobs puppet.wasm")
	s.must(g.message("/"), "send jobs --id old")
	testkit.Receive(t, "a call", g.arrived)
	s.saying("new.wasm", "new", abi.Ack)
	s.must("", "deploy jobs new.wasm")
	s.must("{}", "send jobs")
	s.awaitCount("done", 1)
	g.open()
	s.awaitCount("done", 2)
	assert.Equal(t, "new", s.peek("done")[0]["payload"])
	assert.Contains(t, s.peek("done")[1]["payload"], `"ID":"old","Attempt":1`)
}

func TestCanaries(t *testing.T) {
	s := newSite(t)
	s.write("wasmworker.yaml", "workers: {jobs: {module: managed, output: done, retry: {max: 0}}}")
	h := s.listen()
	first, good := s.saying("first.wasm", "first", abi.Ack), s.saying("good.wasm", "good", abi.Ack)
	s.saying("bad.wasm", "Broken", abi.DeadLetter)
	assert.Contains(t, s.must("", "deploy jobs first.wasm --canary 10%").Stdout, "a canary needs a stable module")
	assert.NotContains(t, s.try("", "deploy jobs 7").Stderr, "stdin")

	s.must("", "deploy jobs bad.wasm --canary 10%")
	s.must(strings.Repeat("{}\n", 500), "send jobs --lines")
	assert.Contains(t, h.await("canary rolled back")["why"], "Broken")
	s.awaitCount("done", 500)
	s.awaitStatus("jobs", "canary", nil)
	assert.Subset(t, s.query("status jobs")[0], program.Line{"module": first, "requeued": 0.0, "dead_lettered": 0.0})
	assert.Contains(t, s.must("", "status").Stdout, "the last canary was rolled back")

	s.must("", "deploy jobs good.wasm --canary 50%")
	s.must(strings.Repeat("{}\n", 500), "send jobs --lines")
	s.awaitStatus("jobs", "module", good)
	assert.Equal(t, []any{"promoted", "canary", "canary rolled back", "canary", "deployed"}, column(s.query("history jobs"), "event"))

	s.write("junk.wasm", "junk")
	assert.Equal(t, 2, s.try("", "deploy jobs junk.wasm").Status)
	assert.Equal(t, good, s.query("status jobs")[0]["module"])
	assert.Contains(t, s.query("status jobs")[0]["module_error"], "WebAssembly")
	assert.Subset(t, s.query("rollback jobs")[0], program.Line{"module": first})
	assert.NotContains(t, s.query("status jobs")[0], "module_error")
	assert.Subset(t, h.await(`"operation":"deploy"`, good), program.Line{"by": "operator", "worker": "jobs"})
}

func TestSteeringReachesEveryHostAndSurvivesRestarts(t *testing.T) {
	s := newRabbitSite(t)
	s.configure("")
	h := s.start()
	assert.Contains(t, s.try("", "pause jobs").Stderr, "state.url")
	h.drain()

	s.write("wasmworker.yaml", "state: {url: '"+valkey.New(t).URL()+"'}\nhttp: {token: shared}\nworkers: {jobs: {module: managed, output: done}}")
	other := "jobs --host " + s.listen("--data-dir", "other").URL
	h = s.listen()
	first, second := s.saying("1.wasm", "1", abi.Ack), s.saying("2.wasm", "2", abi.Ack)
	s.must("", "deploy jobs 1.wasm")
	s.must("", "deploy jobs 2.wasm")
	s.awaitStatus(other, "module", second)
	s.must("", "rollback "+other)
	s.awaitStatus("jobs", "module", first)

	s.must("", "pause jobs")
	s.awaitStatus(other, "state", "paused")
	testkit.Eventually(t, "no consumer", func() bool { return s.query("queue list jobs")[0]["consumers"] == 0.0 })
	s.must("{}\n{}\n", "send jobs --lines")
	h.Stop(os.Kill)
	h = s.listen()
	assert.Contains(t, h.awaitReadiness(http.StatusOK), "paused")
	h.awaitMetric("backlog", 2)
	h.awaitMetric("paused", 1)
	s.must("", "rollback jobs --to "+second[7:19])
	s.awaitStatus(other, "module", second)
	s.must("", "resume jobs")
	s.awaitCount("done", 2)
	assert.Equal(t, []any{"2", "2"}, column(s.peek("done"), "payload"))
	assert.Equal(t, "2", s.lines(s.must("{}", "invoke --worker jobs --json").Stdout)[0]["output"])
}

func TestSIGHUPChangesOnlyWhatChanged(t *testing.T) {
	s := newSite(t)
	g := s.gate()
	const common = "defaults: {module: puppet.wasm, output: done}\nworkers:\n  kept: {}\n"
	s.write("wasmworker.yaml", common+"  changed: {"+g.allow()+"}\n  removed: {}\n")
	h := s.start()
	s.must(g.message("/"), "send changed")
	testkit.Receive(t, "a call", g.arrived)

	for text, complaint := range map[string]string{
		"  added: {concurency: 1}": "did you mean concurrency", "  added: {module: gone.wasm}": "gone.wasm", "max_memory: 1GiB": "needs a restart",
	} {
		s.write("wasmworker.yaml", common+text)
		require.NoError(t, h.Signal(syscall.SIGHUP))
		h.await("nothing has changed", complaint)
		assert.Equal(t, []any{"changed", "kept", "removed"}, column(s.query("status"), "worker"))
	}

	s.write("wasmworker.yaml", common+"  changed: {concurrency: 1}\n  added: {}\n")
	require.NoError(t, h.Signal(syscall.SIGHUP))
	h.await("worker stopped", `"worker":"removed"`)
	s.must("{}", "send added")
	s.awaitCount("done", 1)
	g.open()
	h.await("worker started", `"worker":"changed"`, `"concurrency":1`)
	assert.Equal(t, []any{1.0, 1.0}, column(s.outputs(), "Attempt"))
	assert.NotContains(t, h.Log(), `"worker stopped","worker":"kept"`)
	assert.Equal(t, []any{"added", "changed", "kept"}, column(s.query("status"), "worker"))
}

func TestACanaryWhoseResultsCannotBeDeliveredCostsNoAttempt(t *testing.T) {
	s := newSite(t)
	s.write("wasmworker.yaml", "workers: {jobs: {module: managed, output: done, retry: {max: 0}, allow: {publish: [nowhere]}}}")
	h := s.listen()
	stable := s.saying("stable.wasm", "stable", abi.Ack)
	s.write("lost.wasm", string(testkit.Wat(t, `(module
		(import "wasmworker_v1" "publish" (func $publish (param i32 i32 i32 i32) (result i32)))
		(memory (export "memory") 1)
		(data (i32.const 0) "\09\00\00\00:exchange\07\00\00\00nowhere")
		(func (export "wasmworker_handle_v1") (param i32) (result i32)
			(i32.add (call $publish (i32.const 0) (i32.const 24) (i32.const 0) (i32.const 0)) (i32.const 1))))`)))
	s.must("", "deploy jobs stable.wasm")
	s.must("", "deploy jobs lost.wasm --canary 50%")
	s.must(strings.Repeat("{}\n", 500), "send jobs --lines")
	assert.Contains(t, h.await("canary rolled back")["why"], "PublishFailed")
	s.awaitCount("done", 500)
	assert.Subset(t, s.query("status jobs")[0], program.Line{"module": stable, "dead_lettered": 0.0})
}
