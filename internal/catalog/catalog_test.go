package catalog

import (
	"bytes"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/internal/state"
)

func newCatalog(t *testing.T) Catalog {
	store := state.Memory()
	t.Cleanup(func() { _ = store.Close() })
	return Catalog{store}
}

func TestRollbacksWalkBackAndToCanGoAnywhere(t *testing.T) {
	var d Deployment
	for _, digest := range []string{"aa1", "ab2", "c3"} {
		d.Deploy(Version{Digest: "sha256:" + digest}, "operator")
	}
	d.Try(Version{Digest: "sha256:d4"}, 0.1, 100, "operator")
	for _, step := range [][2]string{{"", "c3"}, {"", "ab2"}, {"", "aa1"}, {"C", "c3"}, {"sha256:c3", "c3"}, {"", "aa1"}} {
		require.NoError(t, d.RollBack(step[0], "operator"))
		assert.Equal(t, "sha256:"+step[1], d.Stable.Digest)
		assert.Nil(t, d.Canary)
	}
	require.ErrorIs(t, d.RollBack("", ""), ErrNoVersion)
	require.ErrorIs(t, d.RollBack("d4", ""), ErrNoVersion)
	require.NoError(t, d.RollBack("c", ""))
	assert.ErrorContains(t, d.RollBack("a", ""), "give more")
}

func TestARollbackAfterOneToADigestGoesFurtherBack(t *testing.T) {
	var d Deployment
	for _, digest := range []string{"a", "b", "c", "d"} {
		d.Deploy(Version{Digest: "sha256:" + digest}, "operator")
	}
	require.NoError(t, d.RollBack("b", ""))
	require.NoError(t, d.RollBack("", ""))
	assert.Equal(t, "sha256:a", d.Stable.Digest)
	assert.ErrorIs(t, d.RollBack("", ""), ErrNoVersion)
}

func TestOnlyTheKeptVersionsTakeRoom(t *testing.T) {
	c := newCatalog(t)
	var versions []Version
	for i := range keptVersions + 3 {
		v, err := c.PutModule(t.Context(), bytes.Repeat([]byte{byte(i)}, partSize+i))
		require.NoError(t, err)
		_, err = c.Steer(t.Context(), "w", func(d *Deployment) error {
			d.Deploy(v, "operator")
			return nil
		})
		require.NoError(t, err)
		versions = append(versions, v)
	}
	for i, v := range versions {
		module, err := c.Module(t.Context(), v)
		assert.Equal(t, i >= 2, err == nil && len(module) == partSize+i, i)
	}
	require.NoError(t, c.ForgetWorker(t.Context(), "w"))
	_, err := c.Module(t.Context(), versions[5])
	assert.Error(t, err)
}

func TestABillIsAddedOnceHoweverOftenItIsSent(t *testing.T) {
	c := newCatalog(t)
	var hosts sync.WaitGroup
	for i := range 40 {
		hosts.Go(func() {
			assert.NoError(t, c.AddUsage(t.Context(), Bill{ID: fmt.Sprint(i / 2), Month: "2027-01", Tenant: "a", Workers: map[string]Usage{"w": {CPU: time.Second, Runs: 1}}}))
		})
	}
	hosts.Wait()
	usage, err := c.Usage(t.Context(), "2027-01", "a")
	require.NoError(t, err)
	assert.Equal(t, map[string]Usage{"w": {CPU: 20 * time.Second, Runs: 20}}, usage)
}

// Users' stores hold records like these, so every release must read them.
func TestStoredRecordsStillOpen(t *testing.T) {
	c := newCatalog(t)
	for key, text := range map[string]string{
		"catalog/tenants":        `["acme"]`,
		"catalog/tenant/acme":    `{"id":"T","limits":{"weight":2},"tokens":[{"id":"1","hash":"ffaa6d7183ede0838de729cb0f861d35ba2a45bd6082f3441a596ae81d2edb53","created":"2027-01-01T00:00:00Z"}],"workers":{"w":{}},"secrets":{"w":{"A":"b"}},"queues":["w"]}`,
		"catalog/worker/T/w":     `{"paused":true,"stable":{"digest":"sha256:8f434346648f6b96df89dda901c5176b10a6d83961dd3c1ac88b59b2dc327aa4","size":2,"blob":"B"},"canary":{"digest":"c","size":1,"blob":"C","share":0.1,"needed":5},"earlier":[{"digest":"e","left":true}],"history":[{"event":"deployed","by":"operator"}]}`,
		"catalog/module/B/0":     `hi`,
		"catalog/usage/2027-01/": `{"workers":{"w":{"cpu_ns":5,"runs":4,"acknowledged":3,"dead_lettered":2,"dropped":1}},"bills":["x"]}`,
	} {
		require.NoError(t, c.Store.Set(t.Context(), key, []byte(text), 0))
	}
	tenants, err := c.Tenants(t.Context())
	require.NoError(t, err)
	acme := tenants["acme"]
	assert.Equal(t, []any{"1", "b", []string{"w"}}, []any{acme.FindToken("wwt_acme.X"), acme.Secrets["w"]["A"], acme.Queues})
	d, err := c.Deployment(t.Context(), acme.WorkerKey("w"))
	require.NoError(t, err)
	assert.Equal(t, []any{true, 0.1, 5, true, "operator"}, []any{d.Paused, d.Canary.Share, d.Canary.Needed, d.Earlier[0].Left, d.History[0].By})
	module, err := c.Module(t.Context(), d.Stable)
	require.NoError(t, err)
	assert.Equal(t, "hi", string(module))
	usage, err := c.Usage(t.Context(), "2027-01", "")
	require.NoError(t, err)
	assert.Equal(t, Usage{5, 4, 3, 2, 1}, usage["w"])
}
