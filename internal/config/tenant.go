package config

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/wasmworker/wasmworker/host"
	"github.com/wasmworker/wasmworker/internal/source"
)

// Tenant is the limits of one tenant, over all its workers. CPU, memory, concurrency and the log rate
// hold on each host; the rest hold for all hosts together.
type Tenant struct {
	Weight      int   `koanf:"weight"`
	CPU         Cores `koanf:"cpu"`
	Memory      Size  `koanf:"memory"`
	Concurrency int   `koanf:"concurrency"`
	ModuleSize  Size  `koanf:"module_size"`
	Output      Size  `koanf:"output"`
	LogRate     Rate  `koanf:"log_rate"`
	KVSize      Size  `koanf:"kv_size"`
	Backlog     int   `koanf:"backlog"`
	Workers     int   `koanf:"workers"`
	Allow       Allow `koanf:"allow"`
}

// DefaultTenant returns the limits of a tenant that says nothing.
func DefaultTenant() Tenant {
	return Tenant{
		Weight: 1, Memory: 2 << 30, Concurrency: 64, ModuleSize: 32 << 20, Output: 1 << 20,
		LogRate: 100, KVSize: 64 << 20, Backlog: 100_000, Workers: 20,
	}
}

var tenantName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,39}$`)

// Check finds limits that cannot be. Its error starts with the punctuation that follows the name.
func (t *Tenant) Check(name string) error {
	if !tenantName.MatchString(name) {
		return errors.New(": a tenant's name is up to 40 lower-case letters, digits, - and _")
	}
	for setting, value := range map[string]float64{
		"weight": float64(t.Weight), "memory": float64(t.Memory), "concurrency": float64(t.Concurrency), "module_size": float64(t.ModuleSize),
		"output": float64(t.Output), "log_rate": float64(t.LogRate), "backlog": float64(t.Backlog),
	} {
		if value <= 0 {
			return fmt.Errorf(".%s: must be above zero", setting)
		}
	}
	for _, origin := range t.Allow.HTTP {
		if err := host.CheckOrigin(origin); err != nil {
			return fmt.Errorf(".allow.http: %w", err)
		}
	}
	return nil
}

// Admit finds what a worker asks for beyond its tenant's limits. Its error starts with the setting.
func (t *Tenant) Admit(w *Worker) error {
	beyond := func(setting, what, limit string) error {
		return fmt.Errorf("%s: %s is beyond the tenant's %s, which only the operator can change", setting, what, limit)
	}
	if w.Memory > t.Memory {
		return beyond("memory", w.Memory.String(), "memory of "+t.Memory.String())
	}
	if w.Concurrency > t.Concurrency {
		return beyond("concurrency", fmt.Sprint(w.Concurrency), fmt.Sprint("concurrency of ", t.Concurrency))
	}
	if w.Allow.KV && !t.Allow.KV {
		return beyond("allow.kv", "true", "allow.kv")
	}
	for _, name := range w.Allow.Publish {
		if !slices.Contains(t.Allow.Publish, name) && !slices.Contains(t.Allow.Publish, "*") {
			return beyond("allow.publish", fmt.Sprintf("%q", name), "allow.publish")
		}
	}
	reached := map[string][]string{"allow.http": w.Allow.HTTP}
	if w.Notify != "" {
		reached["notify"] = []string{Origin(w.Notify)}
	}
	if w.Module.IsOCI() {
		registry, _ := source.RegistryOrigin(string(w.Module)) // CheckWorker has read it
		reached["module"] = []string{registry}
	}
	for setting, origins := range reached {
		for _, origin := range origins {
			if !slices.ContainsFunc(t.Allow.HTTP, func(allowed string) bool {
				return allowed == origin || Origin(allowed) != "" && Origin(allowed) == Origin(origin)
			}) {
				return beyond(setting, fmt.Sprintf("%q", origin), "allow.http")
			}
		}
	}
	return nil
}

// Origin returns the scheme, host and port of an HTTP address in one spelling, or "" if it is none.
func Origin(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return ""
	}
	usual := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), usual)
}

// Destinations returns the queues that a worker takes from or may send to.
func (w *Worker) Destinations() []string {
	queues := append([]string{w.Queue}, w.Allow.Publish...)
	if w.DLQ != NoDLQ {
		queues = append(queues, string(w.DLQ))
	}
	if w.Output != "" {
		queues = append(queues, w.Output)
	}
	return queues
}

// TenantPrefix starts the names of the queues and exchanges of a tenant's name space. The name of that
// has no dot, so no name in one is also in another.
func TenantPrefix(space string) string { return "tenant." + space + "." }

// Namespaced returns a submitted worker with the names that its queues have on the broker. Its
// allow.publish stays in the handler's own words.
func (w Worker) Namespaced(tenant, space string) Worker {
	prefix := TenantPrefix(space)
	w.Tenant, w.Queue, w.Bindings = tenant, prefix+w.Queue, slices.Clone(w.Bindings)
	if w.DLQ != NoDLQ {
		w.DLQ = DLQ(prefix) + w.DLQ
	}
	if w.Output != "" {
		w.Output = prefix + w.Output
	}
	for i := range w.Bindings {
		w.Bindings[i].Exchange = prefix + w.Bindings[i].Exchange
	}
	return w
}
