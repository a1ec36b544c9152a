package service

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"reflect"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/host"
	"github.com/wasmworker/wasmworker/internal/catalog"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/quota"
	"github.com/wasmworker/wasmworker/internal/state"
)

// A Tenant is one tenant of a roster, and like that is replaced, never changed.
type Tenant struct {
	Name       string
	Space      string // see catalog.Tenant.Space
	Limits     config.Tenant
	Configured bool // its limits are in the config file

	record    catalog.Tenant
	submitted []Spec
	client    *http.Client // reaches only what its allow.http lists
	*holdings
}

// holdings are what a tenant is using, and so outlast a change to its record.
type holdings struct {
	group                *host.Group
	kv                   *quota.KV
	logRate              *quota.LogRate
	backlog              quota.Backlog
	deploying, compiling *semaphore.Weighted
}

// configuredID is the id of a tenant of the config, which has key-value data before it has a record.
func configuredID(record *catalog.Tenant, name string) string { return "config-" + record.Space(name) }

// Tenant returns a tenant, or nil.
func (s *Service) Tenant(name string) *Tenant { return s.roster.Load().tenants[name] }

// Tenants returns the tenants' names, sorted.
func (s *Service) Tenants() []string { return slices.Sorted(maps.Keys(s.roster.Load().tenants)) }

// Tokens returns the tenant's tokens, which are only hashes.
func (t *Tenant) Tokens() []catalog.Token { return t.record.Tokens }

// Authenticate returns the tenant of a token with the token's id, or nil.
func (s *Service) Authenticate(ctx context.Context, token string) (*Tenant, string) {
	t := s.Tenant(catalog.TokenTenant(token))
	if t == nil || t.record.FindToken(token) == "" {
		return nil, ""
	}
	if s.reloading.Load() { // a revocation must not wait for that
		if record, err := s.catalog.Tenant(ctx, t.Name); err == nil && record.FindToken(token) == "" {
			return nil, ""
		}
	}
	return t, catalog.TokenID(token)
}

// Log returns a logger whose lines count towards the tenant's log_rate.
func (t *Tenant) Log(base *slog.Logger) *slog.Logger { return slog.New(t.logRate.Wrap(base.Handler())) }

func (s *Service) readTenants(ctx context.Context, c *config.Config, old *roster) (map[string]*Tenant, error) {
	records, err := s.catalog.Tenants(ctx)
	if err != nil {
		return nil, err
	}
	for name := range c.Tenants {
		if record := records[name]; record.ID == "" {
			records[name] = catalog.Tenant{ID: configuredID(&record, name), Before: record.Before}
		}
	}
	tenants := map[string]*Tenant{}
	for name, record := range records {
		before := old.tenants[name]
		if before != nil && c == old.config && reflect.DeepEqual(before.record, record) {
			tenants[name] = before
			continue
		}
		t := &Tenant{Name: name, Space: record.Space(name), record: record}
		if t.Limits, t.Configured = c.Tenants[name]; !t.Configured {
			if t.Limits = config.DefaultTenant(); record.Limits == nil {
				continue // deleted, or taken out of the config
			}
			if err := config.Parse("tenant "+name, record.Limits, &t.Limits); err != nil {
				s.Log.Error("a stored tenant cannot be read, and is left out", "error", err)
				continue
			}
		}
		if t.client, err = host.NewHTTPClient(t.Limits.Allow.HTTP, nil); err != nil {
			return nil, err
		}
		if before != nil && before.record.ID == record.ID {
			t.holdings = before.holdings
		} else if t.holdings, err = s.newHoldings(ctx, t); err != nil {
			return nil, err
		}
		t.readWorkers(c)
		tenants[name] = t
	}
	return tenants, nil
}

func (s *Service) newHoldings(ctx context.Context, t *Tenant) (*holdings, error) {
	h := &holdings{
		group: s.Runtime.NewGroup(), kv: quota.NewKV(state.Prefixed(s.catalog.Store, "tenant/"+t.record.ID+"/")),
		logRate: quota.NewLogRate(float64(t.Limits.LogRate)), deploying: semaphore.NewWeighted(1), compiling: semaphore.NewWeighted(1),
	}
	h.backlog.Count = func(ctx context.Context) (int, error) { return s.countMessages(ctx, s.backlogQueues(t.Name)) }
	return h, h.kv.Sync(ctx)
}

// readWorkers checks the stored workers again, since the tenant's limits may have been lowered.
func (t *Tenant) readWorkers(c *config.Config) {
	served := map[string]bool{}
	for name, text := range t.record.Workers {
		spec, w := Spec{Key: t.Name + "/" + name, Name: name, Submitted: true, record: t.record.WorkerKey(name)}, config.DefaultWorker()
		err := config.Parse("its stored settings", text, &w)
		if err == nil {
			w.Secrets = t.record.Secrets[name]
			err = c.CheckSubmitted(name, &w, &t.Limits)
		}
		if err != nil {
			spec.refused = err.Error()
		}
		spec.Settings = w.Namespaced(t.Name, t.Space)
		t.submitted, served[spec.Settings.Queue] = append(t.submitted, spec), true
	}
	for i := range t.submitted {
		t.submitted[i].dlqServed = served[string(t.submitted[i].Settings.DLQ)]
	}
}

func (t *Tenant) enforce() {
	l := &t.Limits
	t.group.SetLimits(host.Limits{Weight: l.Weight, CPU: float64(l.CPU), Memory: int64(l.Memory), Concurrency: l.Concurrency})
	t.kv.SetLimit(int64(l.KVSize))
	t.logRate.Set(float64(l.LogRate))
}

// TenantQueues returns the broker's names of the queues that are a tenant's.
func (s *Service) TenantQueues(name string) (queues []string) {
	r := s.roster.Load()
	if t := r.tenants[name]; t != nil {
		queues = queuesOf(name, &t.record)
	}
	for _, w := range r.config.Workers {
		if w.Tenant == name {
			queues = append(queues, w.Queue)
		}
	}
	return queues
}

// backlogQueues are those and the operator's that the tenant's messages end up in.
func (s *Service) backlogQueues(name string) []string {
	queues := s.TenantQueues(name)
	for _, w := range s.Config().Workers {
		if w.Tenant == name {
			queues = append(queues, w.Destinations()...)
		}
	}
	slices.Sort(queues)
	return slices.Compact(queues)
}

func (s *Service) countMessages(ctx context.Context, queues []string) (total int, err error) {
	counts, err := catalog.GetAll(queues, func(queue string) (int, error) {
		info, err := s.Broker.Queue(ctx, queue)
		if errors.Is(err, broker.ErrNotFound) {
			return 0, nil
		}
		return info.Ready + max(info.Unacknowledged, 0), err
	})
	for _, count := range counts {
		total += count
	}
	return total, err
}
