package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/catalog"
	"github.com/wasmworker/wasmworker/internal/config"
)

// ErrNotEmpty refuses to delete a tenant.
var ErrNotEmpty = errors.New("its queues still hold messages; let them be handled, or lose them with --purge")

// DeleteTenant removes a tenant with its tokens, workers, modules and queues. Unless purge is set, it
// refuses while those hold messages. Its usage stays, to be billed.
func (s *Service) DeleteTenant(ctx context.Context, name string, purge bool) error {
	record, err := s.catalog.Tenant(ctx, name)
	if _, configured := s.Config().Tenants[name]; configured {
		return BadInput("%s is in the config file; take it out there, and send SIGHUP, first", name)
	} else if err != nil {
		return err
	} else if record.ID == "" {
		return noSuchTenant(name)
	}
	if !purge {
		if err := s.needEmpty(ctx, name, &record); err != nil {
			return err
		}
	}

	// Without limits it is no tenant to any host. The rest of the record goes last, so that a delete
	// which is cut short can be run again.
	units := s.Units()
	if err := s.writeTenant(ctx, name, func(r *catalog.Tenant) error {
		record, r.Limits = *r, nil
		return nil
	}); err != nil {
		return err
	}
	for _, u := range units {
		if u.Settings.Tenant == name && u.life.Err() != nil {
			<-u.done // which a drain's timeout bounds
		}
	}
	if !purge {
		time.Sleep(2 * followEvery) // until the other hosts take no more either
		if err := s.needEmpty(ctx, name, &record); err != nil {
			return errors.Join(err, s.writeTenant(context.WithoutCancel(ctx), name, func(r *catalog.Tenant) error {
				r.Limits = record.Limits
				return nil
			}))
		}
	}

	for _, queue := range queuesOf(name, &record) {
		w := config.Worker{Queue: queue, DLQ: config.NoDLQ}
		for _, q := range w.Queues() { // with its notes
			if err := s.Broker.DeleteQueue(ctx, q.Name); err != nil && !errors.Is(err, broker.ErrNotFound) {
				return err
			}
		}
	}
	for worker := range record.Workers {
		if err := s.catalog.ForgetWorker(ctx, record.WorkerKey(worker)); err != nil {
			return err
		}
	}
	return s.catalog.DeleteTenant(ctx, name, record.ID)
}

// queuesOf returns the broker's names of the queues in a tenant's name space.
func queuesOf(name string, record *catalog.Tenant) (queues []string) {
	for _, queue := range record.Queues {
		queues = append(queues, config.TenantPrefix(record.Space(name))+queue)
	}
	return queues
}

func (s *Service) needEmpty(ctx context.Context, name string, record *catalog.Tenant) error {
	queues, refusal := queuesOf(name, record), fmt.Errorf("%s: %w", name, ErrNotEmpty)
	if d, ok := s.Broker.(broker.Delayer); ok {
		for _, queue := range queues {
			if pending, err := d.Pending(ctx, queue); pending || err != nil && !errors.Is(err, broker.ErrNotFound) {
				return cmp.Or(err, refusal)
			}
		}
	}
	if held, err := s.countMessages(ctx, queues); err != nil || held > 0 {
		return cmp.Or(err, refusal)
	}
	return nil
}
