package admin

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/wasmworker/wasmworker/internal/catalog"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/service"
)

// CanaryRuns is how many messages a canary handles before it can be promoted, unless told otherwise.
const CanaryRuns = 100

// Deployment is a module for a worker.
type Deployment struct {
	WorkerRef
	Upload
	Canary     string `json:"canary,omitempty" jsonschema:"the share of messages to try it on first, such as 10%"`
	CanaryRuns uint16 `json:"canary_runs,omitempty" jsonschema:"the messages that a canary handles before it can be promoted; default 100"`
}

// Deploy is `deploy`.
var Deploy = one(route{id: "deploy", method: http.MethodPost, path: "/workers/{worker}/deploy", upload: "application/wasm", summary: "Check a module and swap it in, or start it as a canary"},
	steering(func(c *call, u *service.Unit, in Deployment) error {
		share, err := config.ParseShare(cmp.Or(in.Canary, "0"))
		if err != nil {
			return service.BadInput("canary: %w", err)
		} else if share == 0 && in.Canary != "" {
			return service.BadInput("canary: its share must be above 0")
		}
		digest, err := u.Deploy(c, in.Content, float64(share), int(cmp.Or(in.CanaryRuns, CanaryRuns)), c.who)
		c.note("module", digest, "canary", in.Canary)
		return err
	}))

// Return is a way back to an earlier module.
type Return struct {
	WorkerRef
	To string `json:"to,omitempty" jsonschema:"a digest or its start; default: end the canary, or go to the version before"`
}

// RollBack is `rollback`.
var RollBack = one(route{id: "rollBack", method: http.MethodPost, path: "/workers/{worker}/rollback", summary: "End a canary, or return to an earlier module"},
	steering(func(c *call, u *service.Unit, in Return) error {
		err := u.RollBack(c, in.To, c.who)
		c.note("module", u.Deployment().Stable.Digest)
		return err
	}))

// HistoryEntry is one thing that happened to a worker's module.
type HistoryEntry struct {
	catalog.Event
	Current bool `json:"current" jsonschema:"this made the module that runs now the stable one"`
	Kept    bool `json:"kept" jsonschema:"its module can be rolled back to"`
}

// History is `history`.
var History = many(route{id: "history", method: http.MethodGet, path: "/workers/{worker}/history", summary: "List a managed worker's versions, newest first"},
	func(c *call, in WorkerRef, emit func(HistoryEntry) error) error {
		u, err := c.unit(in.Worker)
		if err != nil {
			return err
		}
		d, current := u.Deployment(), false
		var entries []HistoryEntry
		for _, event := range slices.Backward(d.History) {
			entry := HistoryEntry{Event: event, Current: !current && event.Digest == d.Stable.Digest && !event.OfCanary()}
			entry.Kept = slices.ContainsFunc(d.Earlier, func(v catalog.Version) bool { return v.Digest == event.Digest })
			entries, current = append(entries, entry), current || entry.Current
		}
		return emitAll(entries, u.NeedManaged(), emit)
	})
