package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/host"
	"github.com/wasmworker/wasmworker/internal/source"
	"github.com/wasmworker/wasmworker/worker"
)

// Worker is one handler on one queue.
type Worker struct {
	Module        Module            `koanf:"module"`
	Queue         string            `koanf:"queue"`
	Bindings      []Binding         `koanf:"bindings"`
	Payload       string            `koanf:"payload" oneof:"json bytes"`
	Concurrency   int               `koanf:"concurrency"`
	Timeout       time.Duration     `koanf:"timeout"`
	Memory        Size              `koanf:"memory"`
	Retry         Retry             `koanf:"retry"`
	MaxDeliveries int               `koanf:"max_deliveries"`
	OnCrash       string            `koanf:"on_crash" oneof:"retry dead_letter drop"`
	DLQ           DLQ               `koanf:"dlq"`
	OrderBy       string            `koanf:"order_by"`
	Dedupe        time.Duration     `koanf:"dedupe"`
	DedupeBy      string            `koanf:"dedupe_by"`
	Rate          Rate              `koanf:"rate"`
	Breaker       *Breaker          `koanf:"breaker"`
	Output        string            `koanf:"output"`
	Args          []string          `koanf:"args" for:"running"`
	Env           map[string]string `koanf:"env" for:"running"`
	Secrets       map[string]string `koanf:"secrets" for:"running"`
	Files         map[string]Path   `koanf:"files" for:"running"`
	Allow         Allow             `koanf:"allow"`
	HTTPCA        Path              `koanf:"http_ca"`
	Tenant        string            `koanf:"tenant"`
	Owner         string            `koanf:"owner"`
	Notify        string            `koanf:"notify" for:"running"`
}

// Binding routes an exchange to a worker's queue.
type Binding struct {
	Exchange string `koanf:"exchange"`
	Key      string `koanf:"key"`
}

// Retry says how often and when a failed message runs again.
type Retry struct {
	Max      int           `koanf:"max"`
	Delay    time.Duration `koanf:"delay"`
	Backoff  string        `koanf:"backoff" oneof:"linear fixed exponential"`
	MaxDelay time.Duration `koanf:"max_delay"`
}

// Breaker says when a worker stops because nearly all its messages fail. What is left out has a default.
type Breaker struct {
	FailureRate Share         `koanf:"failure_rate"`
	Window      Window        `koanf:"window"`
	Pause       time.Duration `koanf:"pause"`
}

// Allow grants capabilities.
type Allow struct {
	HTTP    []string `koanf:"http"`
	Publish []string `koanf:"publish"`
	KV      bool     `koanf:"kv"`
}

// DLQ is the name of a dead-letter queue, or NoDLQ.
type DLQ string

// NoDLQ drops dead letters.
const NoDLQ DLQ = "false"

// DefaultWorker returns the settings of a worker that says nothing.
func DefaultWorker() Worker {
	d := worker.DefaultConfig("")
	return Worker{
		Payload: "json", Concurrency: d.Concurrency, Timeout: d.Timeout, Memory: 128 << 20,
		Retry:         Retry{Max: d.Retry.Max, Delay: d.Retry.Delay, Backoff: string(d.Retry.Backoff), MaxDelay: d.Retry.MaxDelay},
		MaxDeliveries: d.MaxDeliveries, OnCrash: d.OnCrash.String(), DedupeBy: "id",
	}
}

// NeedsState names the setting for which the worker needs a state store, if any does.
func (w *Worker) NeedsState() string {
	switch {
	case w.Dedupe > 0:
		return "dedupe"
	case w.Allow.KV:
		return "allow.kv"
	case w.Module == Managed:
		return "module"
	}
	return ""
}

// CheckWorker fills in the settings that follow from a worker's name, and finds those that cannot be.
// Its error starts with the setting.
func (c *Config) CheckWorker(name string, w *Worker) error {
	w.Queue = cmp.Or(w.Queue, name)
	w.DLQ = cmp.Or(w.DLQ, DLQ(w.Queue+".dlq"))
	for _, rule := range []struct {
		broken bool
		text   string
	}{
		{w.Module == "", "module: missing; name the handler's .wasm file, an oci:// address, or managed"},
		{w.Notify != "" && Origin(w.Notify) == "", "notify: not an http:// or https:// address"},
		{w.Concurrency < 1 || w.Concurrency > worker.MaxConcurrency, fmt.Sprintf("concurrency: must be from 1 to %d", worker.MaxConcurrency)},
		{w.Timeout <= 0, "timeout: must be above zero"},
		{w.Memory < 64<<10 || w.Memory > 4<<30, "memory: must be from 64KiB to 4GiB"},
		{w.MaxDeliveries < 1, "max_deliveries: must be at least 1"},
		{w.Retry.Delay > w.Retry.MaxDelay, fmt.Sprintf("retry.delay: %s is above retry.max_delay, %s; raise that too", w.Retry.Delay, w.Retry.MaxDelay)},
		{string(w.DLQ) == w.Queue, "dlq: it is the worker's own queue, so dead letters would loop for ever"},
		{w.Output == w.Queue, "output: it is the worker's own queue, so messages would loop for ever"},
		{w.Output == string(w.DLQ), "output: it is the worker's dead-letter queue; give each its own"},
		{w.NeedsState() != "" && c.State.URL == "", w.NeedsState() + ": needs a state store, and RabbitMQ has none; set state.url to a redis:// or nats:// address that all hosts share, or to embedded for a single host"},
	} {
		if rule.broken {
			return errors.New(rule.text)
		}
	}
	for setting, queue := range map[string]string{"queue": w.Queue, "dlq": string(w.DLQ), "output": w.Output} {
		if strings.HasPrefix(queue, broker.InternalPrefix) {
			return fmt.Errorf("%s: names that start with %q are kept for wasmworker's own queues", setting, broker.InternalPrefix)
		}
	}
	for i, binding := range w.Bindings {
		if binding.Exchange == "" {
			return fmt.Errorf("bindings.%d.exchange: missing", i)
		}
	}
	for _, origin := range w.Allow.HTTP {
		if err := host.CheckOrigin(origin); err != nil {
			return fmt.Errorf("allow.http: %w", err)
		}
	}
	if w.Module.IsOCI() {
		if _, err := source.RegistryOrigin(string(w.Module)); err != nil {
			return fmt.Errorf("module: %w", err)
		}
	}
	_, err := w.Policy(name)
	return err
}

// Policy returns the settings that say what happens to a message.
func (w *Worker) Policy(name string) (worker.Config, error) {
	c := worker.Config{
		Name: name, Queue: w.Queue, Bytes: w.Payload == "bytes", Concurrency: w.Concurrency, Timeout: w.Timeout,
		Retry:         worker.Retry{Max: w.Retry.Max, Delay: w.Retry.Delay, Backoff: worker.Backoff(w.Retry.Backoff), MaxDelay: w.Retry.MaxDelay},
		MaxDeliveries: w.MaxDeliveries, Output: w.Output, Dedupe: w.Dedupe, Rate: float64(w.Rate),
	}
	if b := w.Breaker; b != nil {
		c.Breaker = &worker.Breaker{FailureRate: cmp.Or(float64(b.FailureRate), 0.9), Runs: 20, Pause: cmp.Or(b.Pause, 30*time.Second)}
		if runs, within, _ := b.Window.parse(); runs > 0 {
			c.Breaker.Runs, c.Breaker.Within = runs, within
		}
	}
	for _, verdict := range []abi.Verdict{abi.Retry, abi.DeadLetter, abi.Drop} {
		if verdict.String() == w.OnCrash {
			c.OnCrash = verdict
		}
	}
	if w.DLQ != NoDLQ {
		c.DLQ = string(w.DLQ)
	}
	for _, binding := range w.Bindings {
		c.Bindings = append(c.Bindings, worker.Binding(binding))
	}
	var err error
	if c.DedupeBy, err = worker.ParseKey(w.DedupeBy); err != nil {
		return c, fmt.Errorf("dedupe_by: %w", err)
	}
	if w.OrderBy != "" {
		if c.OrderBy, err = worker.ParseKey(w.OrderBy); err != nil {
			return c, fmt.Errorf("order_by: %w", err)
		}
	}
	return c, nil
}

// Sandbox returns the settings that say what the handler may do, without its store and its log.
func (w *Worker) Sandbox(name string) (host.Settings, error) {
	s := host.Settings{
		Name: name, Timeout: w.Timeout, Memory: int64(w.Memory), Args: w.Args, Env: w.Env, Secrets: w.Secrets,
		Files: map[string]string{}, AllowHTTP: w.Allow.HTTP, AllowPublish: w.Allow.Publish,
	}
	for guest, folder := range w.Files {
		s.Files[guest] = string(folder)
	}
	var err error
	if s.HTTPRoots, err = LoadRoots(w.HTTPCA); err != nil {
		return s, fmt.Errorf("http_ca: %w", err)
	}
	return s, nil
}
