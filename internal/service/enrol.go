package service

import (
	"context"
	"errors"
	"slices"

	"github.com/wasmworker/wasmworker/internal/catalog"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/state"
)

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
			record.ID = configuredID(record, name)
		}
		if record.ID != t.record.ID || record.Limits == nil && !t.Configured {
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
		limits := config.DefaultTenant() // not t.Limits, which another change may have overtaken
		if err := config.Parse("its stored limits", record.Limits, &limits); err != nil {
			return err
		}
		record.Limits, err = withLimits(name, limits, changes)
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
