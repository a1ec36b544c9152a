package service

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/wasmworker/wasmworker/internal/catalog"
	"github.com/wasmworker/wasmworker/internal/rollout"
	"github.com/wasmworker/wasmworker/worker"
)

// The states of a worker.
const (
	StateRunning     = "running"
	StatePaused      = "paused"
	StateNoModule    = "no_module"
	StateRefused     = "refused" // its settings are beyond its tenant's limits
	StateBreakerOpen = "breaker_open"
	StateFailing     = "failing" // it should run, and cannot
)

// Status is a worker as this host sees it. The counts are this host's, since the worker was made.
type Status struct {
	Worker      string        `json:"worker"`
	Tenant      string        `json:"tenant,omitempty"`
	Queue       string        `json:"queue"`
	Owner       string        `json:"owner,omitempty"`
	State       string        `json:"state" jsonschema:"running, paused, no_module, refused, breaker_open or failing"`
	Problem     string        `json:"problem,omitempty" jsonschema:"why it is refused or failing"`
	Source      string        `json:"source" jsonschema:"path, oci or managed"`
	Module      string        `json:"module" jsonschema:"the digest of the module that runs"`
	ModuleError string        `json:"module_error,omitempty" jsonschema:"why the latest module was not taken"`
	Canary      *CanaryStatus `json:"canary,omitempty"`
	RolledBack  string        `json:"canary_rolled_back,omitempty" jsonschema:"why the last canary was rolled back, until the next deploy"`
	worker.Depths
	worker.Counts
	worker.Load
}

// CanaryStatus is a trial as this host sees it.
type CanaryStatus struct {
	Module string    `json:"module"`
	Share  float64   `json:"share"`
	Needed int       `json:"needed" jsonschema:"the runs before it can be promoted"`
	Since  time.Time `json:"since"`
	rollout.Tally
}

// Health returns the worker's state, and the cause of one that is refused or failing.
func (u *Unit) Health() (state string, problem error) {
	if u.broken != nil {
		return StateRefused, u.broken
	}
	u.mu.Lock()
	paused, waiting, startErr := u.deployment.Paused, u.stable == nil, u.startErr
	if waiting && (u.source != nil || u.deployment.Stable.Digest != "") && u.moduleErr != nil {
		waiting, startErr = false, errors.New("it has no module that loads")
	}
	u.mu.Unlock()
	switch problem = cmp.Or(startErr, u.worker.Health()); {
	case paused:
		return StatePaused, nil
	case waiting:
		return StateNoModule, nil
	case problem != nil:
		return StateFailing, problem
	case u.worker.BreakerOpen():
		return StateBreakerOpen, nil
	}
	return StateRunning, nil
}

// Counts returns what has become of the worker's messages on this host.
func (u *Unit) Counts() worker.Counts {
	if u.broken != nil {
		return worker.Counts{}
	}
	return u.worker.Counts()
}

// Status asks the broker for the depths.
func (u *Unit) Status(ctx context.Context) Status {
	w := &u.Settings
	status := Status{Worker: u.Key, Tenant: w.Tenant, Queue: w.Queue, Owner: w.Owner, Source: "managed", Counts: u.Counts()}
	if w.Module.IsOCI() {
		status.Source = "oci"
	} else if w.Module.IsPath() {
		status.Source = "path"
	}
	var problem error
	if status.State, problem = u.Health(); problem != nil {
		status.Problem = problem.Error()
	}
	if u.broken == nil {
		status.Depths, status.Load = u.worker.Depths(ctx), u.worker.Load()
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if status.Module = digestOf(u.stable); u.moduleErr != nil {
		status.ModuleError = u.moduleErr.Error()
	}
	if history := u.deployment.History; len(history) > 0 && history[len(history)-1].Event == catalog.EventRejected {
		status.RolledBack = history[len(history)-1].Why
	}
	if canary := u.deployment.Canary; canary != nil {
		status.Canary = &CanaryStatus{Module: canary.Digest, Share: canary.Share, Needed: canary.Needed, Since: canary.Since}
		if u.trial != nil && u.trial.blob == canary.Blob {
			status.Canary.Tally, _ = u.trial.State()
		}
	}
	return status
}
