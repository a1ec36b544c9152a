package service

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/wasmworker/wasmworker/host"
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

var (
	pausedGauge  = prometheus.NewDesc("queue_worker_paused", "1 while the worker is paused.", []string{"queue", "worker"}, nil)
	refusedGauge = prometheus.NewDesc("queue_worker_module_refused", "1 if the latest module was not taken.", []string{"queue", "worker"}, nil)
	moduleGauge  = prometheus.NewDesc("queue_worker_module_info", "The digest of the stable module, and of a canary.", []string{"queue", "worker", "role", "module"}, nil)
)

// Collect sends the worker's metrics, and the digests of its modules as labels.
func (u *Unit) Collect(values chan<- prometheus.Metric) {
	if u.broken != nil {
		return
	}
	u.worker.Collect(values)
	u.mu.Lock()
	paused, refused, modules := u.deployment.Paused, u.moduleErr != nil, map[string]*host.Module{"stable": u.stable}
	if u.trial != nil {
		modules["canary"] = u.trial.module
	}
	u.mu.Unlock()
	gauge := func(about *prometheus.Desc, on bool, labels ...string) {
		value := map[bool]float64{true: 1}[on]
		values <- prometheus.MustNewConstMetric(about, prometheus.GaugeValue, value, append([]string{u.Settings.Queue, u.Key}, labels...)...)
	}
	gauge(pausedGauge, paused)
	gauge(refusedGauge, refused)
	for role, module := range modules {
		if module != nil {
			gauge(moduleGauge, true, role, module.Digest())
		}
	}
}

// Describe says nothing, which lets the units of a scrape be gathered without being checked each time.
func (u *Unit) Describe(chan<- *prometheus.Desc) {}
