package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/host"
	"github.com/wasmworker/wasmworker/internal/catalog"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/quota"
	"github.com/wasmworker/wasmworker/internal/state"
	"github.com/wasmworker/wasmworker/worker"
)

// A Tenant is one tenant of a roster, and like that is replaced, never changed.
type Tenant struct {
	Name       string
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
func configuredID(name string) string { return "config-" + name }

// Tenant returns a tenant, or nil.
func (s *Service) Tenant(name string) *Tenant { return s.roster.Load().tenants[name] }

// Tenants returns the tenants' names, sorted.
func (s *Service) Tenants() []string { return slices.Sorted(maps.Keys(s.roster.Load().tenants)) }

// Tokens returns the tenant's tokens, which are only hashes.
func (t *Tenant) Tokens() []catalog.Token { return t.record.Tokens }

// FindToken returns the id of one of the tenant's tokens, or "".
func (t *Tenant) FindToken(token string) string { return t.record.FindToken(token) }

func (s *Service) readTenants(ctx context.Context, c *config.Config, old *roster) (map[string]*Tenant, error) {
	records, err := s.catalog.Tenants(ctx)
	if err != nil {
		return nil, err
	}
	for name := range c.Tenants {
		if records[name].ID == "" {
			records[name] = catalog.Tenant{ID: configuredID(name)}
		}
	}
	tenants := map[string]*Tenant{}
	for name, record := range records {
		before := old.tenants[name]
		if before != nil && c == old.config && reflect.DeepEqual(before.record, record) {
			tenants[name] = before
			continue
		}
		t := &Tenant{Name: name, record: record}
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
	h.backlog.Count = func(ctx context.Context) (int, error) { return s.countMessages(ctx, s.TenantQueues(t.Name)) }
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
		spec.Settings = w.Namespaced(t.Name)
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
		for _, queue := range t.record.Queues {
			queues = append(queues, config.TenantPrefix(name)+queue)
		}
	}
	for _, w := range r.config.Workers {
		if w.Tenant == name {
			queues = append(queues, w.Queue)
		}
	}
	return queues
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

// Admit counts messages that arrive after a delay towards the tenant's backlog, or refuses them.
func (t *Tenant) Admit(ctx context.Context, n int, delay time.Duration) error {
	return t.backlog.Admit(ctx, n, delay, t.Limits.Backlog)
}

// tenantTransport makes the host's own requests for a tenant, under the tenant's present allow.http.
type tenantTransport struct {
	service *Service
	tenant  *Tenant
}

func (t tenantTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	return cmp.Or(t.service.Tenant(t.tenant.Name), t.tenant).client.Transport.RoundTrip(request)
}

// ReasonBacklog is the failure of a message whose handler publishes while its tenant's backlog is full.
const ReasonBacklog = "BacklogLimit"

// confined keeps what a tenant's handler publishes in the tenant's name space and within its backlog.
type confined struct {
	unit *Unit
	next worker.Handler
}

func (c confined) Handle(ctx context.Context, m *abi.Message) (abi.Result, error) {
	w := &c.unit.Settings
	result, err := c.next.Handle(ctx, m)
	if err != nil || result.Verdict != abi.Ack || len(result.Published) == 0 {
		return result, err
	}
	// One message may take the place of this one, or a full backlog could never be worked off.
	more, delay := len(result.Published)-1, time.Duration(0)
	if w.Output != "" && len(result.Output) > 0 {
		more++
	}
	for i := range result.Published {
		p := &result.Published[i]
		if delay = max(delay, p.Delay); c.unit.Submitted && p.Queue != "" {
			p.Queue, p.Exchange = config.TenantPrefix(w.Tenant)+p.Queue, ""
		} else if c.unit.Submitted {
			p.Exchange = config.TenantPrefix(w.Tenant) + p.Exchange
		}
	}
	if delay > 0 {
		more++ // no count of a queue sees a delayed one
	}
	if t := c.unit.service.Tenant(w.Tenant); t != nil && more > 0 {
		if err := t.Admit(ctx, more, delay); ctx.Err() != nil {
			return result, ctx.Err()
		} else if err != nil {
			return abi.Result{Verdict: abi.Retry, Reason: ReasonBacklog, Description: fmt.Sprint(err), Module: result.Module, CPU: result.CPU}, nil
		}
	}
	return result, nil
}
