package service

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/wasmworker/wasmworker/internal/catalog"
)

// bookEvery is how much usage a host that is killed can fail to record.
const bookEvery = 2 * time.Second

// A meter gathers usage until the catalog has it.
type meter struct {
	mu       sync.Mutex
	unbilled map[[2]string]map[string]catalog.Usage // by month and tenant, then by worker

	sending sync.Mutex
	bills   []catalog.Bill // that may or may not have been added, and so must stay as they are
}

// read takes what a unit has used since it was last read.
func (m *meter) read(u *Unit) {
	if u.broken != nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	counts, load := u.worker.Counts(), u.worker.Load()
	total := catalog.Usage{
		CPU: time.Duration(load.CPUSeconds * float64(time.Second)), Runs: load.Runs,
		Acknowledged: counts.Acknowledged, DeadLettered: counts.DeadLettered, Dropped: counts.Dropped,
	}
	if total == u.billed {
		return
	}
	account := [2]string{time.Now().UTC().Format(catalog.MonthLayout), u.space}
	if m.unbilled == nil {
		m.unbilled = map[[2]string]map[string]catalog.Usage{}
	}
	if m.unbilled[account] == nil {
		m.unbilled[account] = map[string]catalog.Usage{}
	}
	m.unbilled[account][u.Name] = m.unbilled[account][u.Name].Plus(total, 1).Plus(u.billed, -1)
	u.billed = total
}

// send adds to the catalog the bills that failed before, and then new ones.
func (m *meter) send(ctx context.Context, c catalog.Catalog) error {
	m.sending.Lock()
	defer m.sending.Unlock()
	if err := m.sendBills(ctx, c); err != nil {
		return err
	}
	m.mu.Lock()
	for account, workers := range m.unbilled {
		m.bills = append(m.bills, catalog.Bill{ID: rand.Text(), Month: account[0], Tenant: account[1], Workers: workers})
	}
	m.unbilled = nil
	m.mu.Unlock()
	return m.sendBills(ctx, c)
}

func (m *meter) sendBills(ctx context.Context, c catalog.Catalog) error {
	for ; len(m.bills) > 0; m.bills = m.bills[1:] {
		if err := c.AddUsage(ctx, m.bills[0]); err != nil {
			return err
		}
	}
	return nil
}

// book records usage, and shares the tallies of key-value data.
func (s *Service) book(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, bookEvery)
	defer cancel()
	r := s.roster.Load()
	for _, u := range r.units {
		s.meter.read(u)
	}
	_, err := catalog.GetAll(s.Tenants(), func(name string) (none struct{}, err error) {
		if t := r.tenants[name]; t != nil {
			err = t.kv.Sync(ctx)
		}
		return none, err
	})
	return errors.Join(s.meter.send(ctx, s.catalog), err)
}

func (s *Service) keepBooks() {
	for ticks := time.Tick(bookEvery); ; {
		select {
		case <-ticks:
			_ = s.book(s.life) // it is kept for the next time, and followCatalog tells of a store that is away
		case <-s.life.Done():
			return
		}
	}
}

func (s *Service) closeBooks() {
	if err := s.book(context.Background()); err != nil {
		s.Log.Warn("the last usage was not recorded", "error", err)
	}
}

// Usage is what one worker has cost in a month, on all hosts.
type Usage struct {
	Month        string  `json:"month"`
	Tenant       string  `json:"tenant"`
	Worker       string  `json:"worker"`
	CPUSeconds   float64 `json:"cpu_seconds" jsonschema:"time that its handler ran, without waits for the CPU or for calls"`
	Messages     int64   `json:"messages" jsonschema:"messages that have ended: acknowledged, dead-lettered or dropped"`
	Runs         int64   `json:"runs" jsonschema:"attempts, retries included"`
	Acknowledged int64   `json:"acknowledged"`
	DeadLettered int64   `json:"dead_lettered"`
}

// Usage returns the usage of a month: one tenant's, or with "" everyone's. With no state store it is
// this host's since it started.
func (s *Service) Usage(ctx context.Context, month, tenant string) (rows []Usage, err error) {
	if err := s.book(ctx); err != nil {
		return nil, err
	}
	tenants := []string{tenant}
	if t := s.Tenant(tenant); t != nil {
		tenants[0] = t.Space
	}
	if tenant == "" {
		if tenants, err = s.catalog.Billed(ctx, month); err != nil {
			return nil, err
		}
	}
	for _, tenant := range tenants {
		workers, err := s.catalog.Usage(ctx, month, tenant)
		if err != nil {
			return nil, err
		}
		for _, name := range slices.Sorted(maps.Keys(workers)) {
			u := workers[name]
			rows = append(rows, Usage{month, tenant, name, u.CPU.Seconds(), u.Acknowledged + u.DeadLettered + u.Dropped, u.Runs, u.Acknowledged, u.DeadLettered})
		}
	}
	return rows, nil
}
