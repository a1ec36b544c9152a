package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/catalog"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/state"
)

// BadInput returns an InputError.
func BadInput(format string, args ...any) error { return InputError{fmt.Errorf(format, args...)} }

func noSuchTenant(name string) error {
	return BadInput("there is no tenant %q; make one with `wasmworker tenant create`", name)
}

// writeTenant changes a tenant's record, and takes the change up.
func (s *Service) writeTenant(ctx context.Context, name string, change func(*catalog.Tenant) error) error {
	if err := s.needStore(); err != nil {
		return err
	}
	if err := s.catalog.ChangeTenant(ctx, name, change); errors.Is(err, state.ErrTooLarge) {
		return BadInput("a tenant's workers and secrets may take %s in all", config.Size(state.MaxValue))
	} else if err != nil {
		return err
	}
	return s.sync(ctx)
}

// changeTenant is writeTenant for a tenant that must exist.
func (s *Service) changeTenant(ctx context.Context, name string, change func(*catalog.Tenant, *Tenant) error) error {
	if s.Tenant(name) == nil {
		if err := s.sync(ctx); err != nil { // another host may have made it a moment ago
			return err
		}
	}
	t := s.Tenant(name)
	if t == nil {
		return noSuchTenant(name)
	}
	return s.writeTenant(ctx, name, func(record *catalog.Tenant) error {
		if record.ID == "" && t.Configured {
			record.ID = configuredID(name)
		}
		if record.ID != t.record.ID {
			return noSuchTenant(name)
		}
		return change(record, t)
	})
}

func withLimits(name string, limits config.Tenant, changes []byte) ([]byte, error) {
	if err := config.Parse("limits", changes, &limits); err != nil {
		return nil, InputError{err}
	}
	if err := limits.Check(name); err != nil {
		return nil, BadInput("%s%w", name, err)
	}
	return config.Text(limits), nil
}

// CreateTenant makes a tenant with the limits that a JSON text names, and its first token.
func (s *Service) CreateTenant(ctx context.Context, name string, limits []byte) (token, id string, err error) {
	if limits, err = withLimits(name, config.DefaultTenant(), limits); err != nil {
		return "", "", err
	}
	err = s.writeTenant(ctx, name, func(record *catalog.Tenant) error {
		if _, configured := s.Config().Tenants[name]; configured || record.ID != "" {
			return BadInput("the tenant %s exists; `tenant token` makes it a token, and `tenant set` changes its limits", name)
		}
		record.Limits = limits
		token, id = record.AddToken(name)
		return nil
	})
	return token, id, err
}

// SetLimits changes the limits that a JSON text names. Workers that are then beyond them stop.
func (s *Service) SetLimits(ctx context.Context, name string, changes []byte) error {
	return s.changeTenant(ctx, name, func(record *catalog.Tenant, t *Tenant) (err error) {
		if t.Configured {
			return BadInput("the limits of %s are in the config file; change them there, and send SIGHUP", name)
		}
		record.Limits, err = withLimits(name, t.Limits, changes)
		return err
	})
}

// AddToken returns a new token of a tenant.
func (s *Service) AddToken(ctx context.Context, name string) (token, id string, err error) {
	err = s.changeTenant(ctx, name, func(record *catalog.Tenant, _ *Tenant) error {
		token, id = record.AddToken(name)
		return nil
	})
	return token, id, err
}

// RevokeToken revokes the token of an id, or "all".
func (s *Service) RevokeToken(ctx context.Context, name, id string) error {
	return s.changeTenant(ctx, name, func(record *catalog.Tenant, _ *Tenant) error {
		before := len(record.Tokens)
		record.Tokens = slices.DeleteFunc(record.Tokens, func(t catalog.Token) bool { return id == "all" || t.ID == id })
		if len(record.Tokens) == before && id != "all" {
			return BadInput("%s has no token with the id %.8q; `tenant list` shows the ids", name, id)
		}
		return nil
	})
}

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
	var queues []string
	for _, queue := range record.Queues {
		queues = append(queues, config.TenantPrefix(name)+queue)
	}
	if !purge {
		if err := s.needEmpty(ctx, name, queues); err != nil {
			return err
		}
	}
	// The record goes last, so that a delete which is cut short can be run again.
	units := s.Units()
	if err := s.writeTenant(ctx, name, func(r *catalog.Tenant) error {
		r.Limits, r.Tokens, r.Secrets = nil, nil, nil
		return nil
	}); err != nil {
		return err
	}
	for _, u := range units {
		if u.Settings.Tenant == name {
			<-u.done
		}
	}
	for _, queue := range queues {
		if err := s.Broker.DeleteQueue(ctx, queue); err != nil && !errors.Is(err, broker.ErrNotFound) {
			return err
		}
	}
	for worker := range record.Workers {
		if err := s.catalog.ForgetWorker(ctx, record.WorkerKey(worker)); err != nil {
			return err
		}
	}
	return s.catalog.DeleteTenant(ctx, name)
}

// ErrNotEmpty refuses to delete a tenant.
var ErrNotEmpty = errors.New("its queues still hold messages; let them be handled, or lose them with --purge")

func (s *Service) needEmpty(ctx context.Context, tenant string, queues []string) error {
	refusal := fmt.Errorf("%s: %w", tenant, ErrNotEmpty)
	if held, err := s.countMessages(ctx, queues); err != nil || held > 0 {
		return cmp.Or(err, refusal)
	}
	for _, u := range s.Units() { // for what runs now, and retries that wait
		if u.Settings.Tenant == tenant && u.broken == nil {
			if empty, err := u.worker.Empty(ctx); !empty && !errors.Is(err, broker.ErrNotFound) {
				return cmp.Or(err, refusal)
			}
		}
	}
	return nil
}

// queuesPerWorker bounds the queues that a tenant can make by renaming them.
const queuesPerWorker = 10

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
		all := map[string]config.Worker{}
		for _, name := range slices.Sorted(maps.Keys(workers)) {
			w := workers[name]
			if err := s.Config().CheckSubmitted(name, &w, &t.Limits); err != nil {
				return BadInput("workers.%.70s.%w", name, err)
			}
			if s.Config().Workers[name].Tenant == tenant {
				return BadInput("workers.%s: the operator's config has this worker", name)
			}
			for secret, value := range w.Secrets {
				setSecret(record, name, secret, value)
			}
			w.Secrets = nil
			record.Workers[name], all[name] = config.Text(w), w.Namespaced(tenant)
			record.Queues = append(record.Queues, w.Destinations()...)
		}
		slices.Sort(record.Queues)
		record.Queues = slices.Compact(record.Queues)
		if most := t.Limits.Workers; len(record.Workers) > most || len(record.Queues) > most*queuesPerWorker {
			return BadInput("workers: the tenant may have %d, and %d queues in all", most, most*queuesPerWorker)
		}
		for _, other := range t.submitted {
			if _, replaced := all[other.Name]; !replaced {
				all[other.Name] = other.Settings
			}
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
	<-u.done
	return u.service.catalog.ForgetWorker(context.WithoutCancel(ctx), u.record)
}
