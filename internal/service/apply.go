package service

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/catalog"
	"github.com/wasmworker/wasmworker/internal/config"
)

// perWorker bounds the queues, and the bindings, that a tenant can make by renaming them.
const perWorker = 10

// Apply adds or replaces the workers that a text describes, all or none, and returns their keys.
func (s *Service) Apply(ctx context.Context, tenant string, text []byte) (keys []string, err error) {
	workers, err := config.ParseWorkers("the workers", text)
	if err != nil {
		return nil, InputError{err}
	}
	for _, name := range slices.Sorted(maps.Keys(workers)) {
		keys = append(keys, tenant+"/"+name)
	}
	return keys, s.changeTenant(ctx, tenant, func(record *catalog.Tenant, t *Tenant) error {
		for _, name := range slices.Sorted(maps.Keys(workers)) {
			w := workers[name]
			if err := s.Config().CheckSubmitted(name, &w, &t.Limits); err != nil {
				return BadInput("workers.%.70s.%w", name, err)
			}
			if s.Config().Workers[name].Tenant == tenant {
				return BadInput("workers.%s: the operator's config has this worker", name)
			}
			if d, ok := s.Broker.(broker.Delayer); ok && w.Retry.MaxDelay > d.MaxDelay() {
				return BadInput("workers.%s.retry.max_delay: this broker holds a message for at most %s", name, d.MaxDelay())
			}
			for _, b := range w.Bindings {
				if binding := [3]string{b.Exchange, w.Queue, b.Key}; !slices.Contains(record.Bindings, binding) {
					record.Bindings = append(record.Bindings, binding)
				}
			}
			if len(record.Bindings) > t.Limits.Workers*perWorker {
				return BadInput("workers.%s.bindings: the tenant may make %d in all", name, t.Limits.Workers*perWorker)
			}
			for secret, value := range w.Secrets {
				setSecret(record, name, secret, value)
			}
			w.Secrets = nil
			record.Workers[name] = config.Text(w)
			record.Queues = append(record.Queues, w.Destinations()...)
		}
		slices.Sort(record.Queues)
		record.Queues = slices.Compact(record.Queues)
		if most := t.Limits.Workers; len(record.Workers) > most || len(record.Queues) > most*perWorker {
			return BadInput("workers: the tenant may have %d, and %d queues in all", most, most*perWorker)
		}
		all := map[string]config.Worker{} // from the record, which is all that is safe from another apply
		for name, text := range record.Workers {
			w := config.DefaultWorker()
			if err := config.Parse(name, text, &w); err != nil {
				return err
			}
			all[name] = w
		}
		if err := config.CheckRoutes(all); err != nil {
			return InputError{err}
		}
		return nil
	})
}

func setSecret(record *catalog.Tenant, worker, name, value string) {
	if record.Secrets[worker] == nil {
		record.Secrets[worker] = map[string]string{}
	}
	record.Secrets[worker][name] = value
}

func (u *Unit) changeSubmitted(ctx context.Context, change func(*catalog.Tenant)) error {
	if !u.Submitted {
		return BadInput("%s is in the operator's config file; change it there, and send SIGHUP", u.Key)
	}
	return u.service.changeTenant(ctx, u.Settings.Tenant, func(record *catalog.Tenant, _ *Tenant) error {
		change(record)
		return nil
	})
}

// SetSecret sets a secret of a submitted worker, or removes it if value is nil. The worker is drained
// and started with it.
func (u *Unit) SetSecret(ctx context.Context, name string, value *string) error {
	if name == "" || strings.ContainsAny(name, "=\x00") || value != nil && (strings.Contains(*value, "\x00") || !utf8.ValidString(*value)) {
		return BadInput("a secret is a variable: text with no NUL byte, under a name with no =")
	}
	return u.changeSubmitted(ctx, func(record *catalog.Tenant) {
		if delete(record.Secrets[u.Name], name); value != nil {
			setSecret(record, u.Name, name, *value)
		}
	})
}

// Delete drains a submitted worker, and removes it with its modules and secrets. Its queues stay.
func (u *Unit) Delete(ctx context.Context) error {
	if err := u.changeSubmitted(ctx, func(record *catalog.Tenant) {
		delete(record.Workers, u.Name)
		delete(record.Secrets, u.Name)
	}); err != nil {
		return err
	}
	// Before the drain, in which someone may make a worker of this name again; unless that has happened.
	if now := u.service.Unit(u.Key); now != nil && now.record == u.record {
		return nil
	}
	return cmp.Or(u.service.catalog.ForgetWorker(context.WithoutCancel(ctx), u.record), u.awaitEnd(ctx))
}

// awaitEnd returns when a unit that has been retired is drained.
func (u *Unit) awaitEnd(ctx context.Context) error {
	select {
	case <-u.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
