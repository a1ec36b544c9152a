package worker

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/wasmworker/wasmworker/abi"
)

// The things that a worker counts.
const (
	received = iota
	processed
	requeued
	deadLettered
	dropped
	duplicates
	released
	invalid
	attemptLimit
	runs
	crashes
	publishErrors
	started
	startFailed
	stopped
	counters
)

var counterNames = []struct {
	index      int
	name, help string
}{
	{received, "messages_received_total", "Deliveries taken from the queue."},
	{processed, "messages_processed_total", "Messages that the handler acknowledged."},
	{requeued, "messages_requeued_total", "Retries arranged."},
	{deadLettered, "messages_dlq_total", "Messages sent to the dead-letter queue."},
	{dropped, "messages_dropped_total", "Messages dropped by their verdict, by on_crash or because dlq is false."},
	{duplicates, "messages_duplicate_total", "Messages skipped by dedupe."},
	{released, "messages_released_total", "Deliveries given back unfinished, by a drain or a lost connection."},
	{invalid, "messages_deserialization_failed_total", "Messages that ended as InvalidMessage."},
	{attemptLimit, "messages_dropped_max_requeue_total", "Messages that ended as AttemptLimitReached."},
	{crashes, "message_processing_errors_total", "Runs of the handler that crashed."},
	{invalid, "message_deserialization_errors_total", "Bodies that could not be decoded."},
	{publishErrors, "publish_errors_total", "Publishes that the broker did not confirm."},
	{started, "started_total", "Starts of the worker."},
	{startFailed, "start_failed_total", "Starts of the worker that failed."},
	{stopped, "stopped_total", "Stops of the worker."},
}

type metrics struct {
	count    [counters]atomic.Int64
	cpu      atomic.Int64 // nanoseconds
	busy     atomic.Int64 // nanoseconds
	inFlight atomic.Int64 // running handlers
	held     atomic.Int64 // deliveries neither acknowledged nor given back
	duration prometheus.Histogram
	all      []prometheus.Collector
}

// Counts are a worker's totals since it was made.
type Counts struct {
	Received     int64 `json:"received"`
	Acknowledged int64 `json:"acknowledged"`
	Requeued     int64 `json:"requeued"`
	DeadLettered int64 `json:"dead_lettered"`
	Dropped      int64 `json:"dropped"`
	Duplicates   int64 `json:"duplicates"`
	Crashes      int64 `json:"crashes"`
}

// Counts returns the worker's totals.
func (w *Worker) Counts() Counts {
	c := &w.count
	return Counts{
		c[received].Load(), c[processed].Load(), c[requeued].Load(), c[deadLettered].Load(),
		c[dropped].Load(), c[duplicates].Load(), c[crashes].Load(),
	}
}

// Load is what a worker's handler has cost since the worker was made, and what it runs now.
type Load struct {
	InFlight   int64   `json:"in_flight"`
	Runs       int64   `json:"runs"`
	Seconds    float64 `json:"seconds"` // of all runs, from start to verdict
	CPUSeconds float64 `json:"cpu_seconds"`
}

// Load returns the worker's load.
func (w *Worker) Load() Load {
	return Load{w.inFlight.Load(), w.count[runs].Load(), time.Duration(w.busy.Load()).Seconds(), time.Duration(w.cpu.Load()).Seconds()}
}

func (w *Worker) initMetrics() {
	labels := prometheus.Labels{"queue": w.config.Queue, "worker": w.config.Name}
	opts := func(name, help string) prometheus.Opts {
		return prometheus.Opts{Namespace: "queue_worker", Name: name, Help: help, ConstLabels: labels}
	}
	counter := func(name, help string, value func() float64) {
		w.all = append(w.all, prometheus.NewCounterFunc(prometheus.CounterOpts(opts(name, help)), value))
	}
	gauge := func(name, help string, value func() float64) {
		w.all = append(w.all, prometheus.NewGaugeFunc(prometheus.GaugeOpts(opts(name, help)), value))
	}
	for _, c := range counterNames {
		counter(c.name, c.help, func() float64 { return float64(w.count[c.index].Load()) })
	}
	counter("cpu_seconds_total", "Time that the handler spent running, without its waits.", func() float64 {
		return time.Duration(w.cpu.Load()).Seconds()
	})
	gauge("in_flight", "Handlers running now.", func() float64 { return float64(w.inFlight.Load()) })
	gauge("running", "1 while the worker is subscribed to its queue.", func() float64 {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.shift == nil || w.problem != nil {
			return 0
		}
		return 1
	})
	gauge("breaker_open", "1 while the breaker lets only probes run.", func() float64 {
		if w.BreakerOpen() {
			return 1
		}
		return 0
	})
	gauge("backlog", "Messages in the queue that are not yet acknowledged.", func() float64 { return float64(w.Depths(context.Background()).Backlog) })
	gauge("dlq_depth", "Messages in the dead-letter queue.", func() float64 { return float64(w.Depths(context.Background()).DeadLetters) })
	w.duration = prometheus.NewHistogram(prometheus.HistogramOpts{
		Namespace: "queue_worker", Name: "message_processing_duration_seconds", ConstLabels: labels,
		Help:    "Time from the start of the handler to its verdict.",
		Buckets: []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300},
	})
	w.all = append(w.all, w.duration)
}

func (m *metrics) observe(result *abi.Result, took time.Duration) {
	m.duration.Observe(took.Seconds())
	m.count[runs].Add(1)
	m.busy.Add(int64(took))
	m.cpu.Add(int64(result.CPU))
	if result.Verdict == abi.Crash {
		m.count[crashes].Add(1)
	}
}

// Describe is part of [prometheus.Collector].
func (w *Worker) Describe(descriptions chan<- *prometheus.Desc) {
	for _, c := range w.all {
		c.Describe(descriptions)
	}
}

// Collect is part of [prometheus.Collector].
func (w *Worker) Collect(values chan<- prometheus.Metric) {
	for _, c := range w.all {
		c.Collect(values)
	}
}
