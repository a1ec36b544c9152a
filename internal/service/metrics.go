package service

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/wasmworker/wasmworker/host"
)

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
