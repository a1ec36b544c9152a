package catalog

import (
	"context"
	"slices"
	"time"
)

// Usage is what a worker has cost.
type Usage struct {
	CPU          time.Duration `json:"cpu_ns"`
	Runs         int64         `json:"runs"`
	Acknowledged int64         `json:"acknowledged"`
	DeadLettered int64         `json:"dead_lettered"`
	Dropped      int64         `json:"dropped"`
}

// Plus returns u with other added sign times.
func (u Usage) Plus(other Usage, sign int64) Usage {
	return Usage{
		u.CPU + time.Duration(sign)*other.CPU, u.Runs + sign*other.Runs, u.Acknowledged + sign*other.Acknowledged,
		u.DeadLettered + sign*other.DeadLettered, u.Dropped + sign*other.Dropped,
	}
}

// A Bill is usage that one host has to add to a tenant's. The operator's own is of the tenant "".
type Bill struct {
	ID      string // by which a bill that is sent twice is added once
	Month   string // such as 2027-01, in UTC
	Tenant  string
	Workers map[string]Usage
}

// MonthLayout is the layout of a month, for package time.
const MonthLayout = "2006-01"

type usageRecord struct {
	Workers map[string]Usage `json:"workers"`
	Bills   []string         `json:"bills"` // the latest
}

const (
	keptBills = 256
	// maxBilled keeps a record within the store's limit, however many names a tenant goes through.
	maxBilled    = 2000
	otherWorkers = "(others)"
)

func usageKey(month string) string { return "catalog/usage/" + month }

// AddUsage adds a bill, unless it has been added.
func (c Catalog) AddUsage(ctx context.Context, b Bill) error {
	if err := c.enlist(ctx, usageKey(b.Month), b.Tenant); err != nil {
		return err
	}
	_, err := Update(ctx, c.Store, usageKey(b.Month)+"/"+b.Tenant, func(r *usageRecord) error {
		if slices.Contains(r.Bills, b.ID) {
			return errUnchanged
		}
		r.Bills = append(r.Bills[max(len(r.Bills)-keptBills, 0):], b.ID)
		if r.Workers == nil {
			r.Workers = map[string]Usage{}
		}
		for name, usage := range b.Workers {
			if _, known := r.Workers[name]; !known && len(r.Workers) >= maxBilled {
				name = otherWorkers
			}
			r.Workers[name] = r.Workers[name].Plus(usage, 1)
		}
		return nil
	})
	return err
}

// Billed returns the tenants that have usage in a month, sorted.
func (c Catalog) Billed(ctx context.Context, month string) ([]string, error) {
	return Get[[]string](ctx, c.Store, usageKey(month))
}

// Usage returns a tenant's usage in a month, by worker.
func (c Catalog) Usage(ctx context.Context, month, tenant string) (map[string]Usage, error) {
	record, err := Get[usageRecord](ctx, c.Store, usageKey(month)+"/"+tenant)
	return record.Workers, err
}
