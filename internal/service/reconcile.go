package service

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wasmworker/wasmworker/internal/catalog"
	"github.com/wasmworker/wasmworker/internal/config"
)

// A Spec is all that defines a worker. When any of it changes, the worker is drained and made anew.
type Spec struct {
	Key  string // its name on the host: TENANT/NAME, if it was submitted
	Name string // its name to its tenant
	// Submitted says that it came through the API, so its queues are in its tenant's name space.
	Submitted bool
	// Settings name its queues as the broker does.
	Settings config.Worker

	record             string // the key of its catalog.Deployment
	tenantID, space    string
	output, moduleSize config.Size // its tenant's limits, or 0
	dlqServed          bool
	refused            string // why a submitted worker may not run as it is
}

func configured(c *config.Config) (specs []Spec) {
	served := map[string]bool{}
	for _, w := range c.Workers {
		served[w.Queue] = true
	}
	for name, w := range c.Workers {
		specs = append(specs, Spec{Key: name, Name: name, Settings: w, record: name, dlqServed: served[string(w.DLQ)]})
	}
	return specs
}

const (
	followEvery = 250 * time.Millisecond
	rereadEvery = 30 * time.Second
	syncTimeout = 20 * time.Second
)

// followCatalog takes up what other hosts change. While the store is away, all stays as it is.
func (s *Service) followCatalog() {
	var seen, complaint string
	var readAt time.Time
	for ticks := time.Tick(followEvery); ; {
		select {
		case <-ticks:
		case <-s.life.Done():
			return
		}
		ctx, cancel := context.WithTimeout(s.life, syncTimeout)
		revision, err := s.catalog.Revision(ctx)
		if err == nil && (revision != seen || time.Since(readAt) > rereadEvery) {
			if err = s.sync(ctx); err == nil {
				seen, readAt = revision, time.Now()
			}
		}
		cancel()
		if err == nil {
			complaint = ""
		} else if complaint == "" && s.life.Err() == nil {
			complaint = err.Error()
			s.Log.Warn("cannot read the state store; the workers go on as they are", "error", err)
		}
	}
}

// sync brings the workers in line with the catalog.
func (s *Service) sync(ctx context.Context) error { return s.reconcile(ctx, nil) }

// Reload takes up a new config. Workers that it adds, changes or removes are started or drained, and
// the others are not touched. If it cannot be taken up whole, nothing changes.
func (s *Service) Reload(ctx context.Context, c *config.Config) error {
	old := s.Config()
	for setting, pair := range map[string][2]any{
		"broker": {old.Broker, c.Broker}, "state": {old.State, c.State}, "data_dir": {old.DataDir, c.DataDir},
		"http": {old.HTTP, c.HTTP}, "max_memory": {old.MaxMemory, c.MaxMemory},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			return fmt.Errorf("%s: a change to it needs a restart", setting)
		}
	}
	s.reloading.Store(true)
	defer s.reloading.Store(false)
	return s.reconcile(ctx, c)
}

// reconcile makes the roster that a config and the catalog call for. A nil config keeps the present one.
func (s *Service) reconcile(ctx context.Context, c *config.Config) error {
	s.reconciling.Lock()
	defer s.reconciling.Unlock()
	old := s.roster.Load()
	next := &roster{config: cmp.Or(c, old.config), units: map[string]*Unit{}}
	var err error
	if next.tenants, err = s.readTenants(ctx, next.config, old); err != nil {
		return err
	}
	specs := map[string]Spec{}
	for _, spec := range next.specs() {
		specs[spec.Key] = spec
	}
	deployments, err := catalog.GetAll(slices.Collect(maps.Keys(specs)), func(key string) (catalog.Deployment, error) {
		return s.catalog.Deployment(ctx, specs[key].record)
	})
	if err != nil {
		return err
	}

	var fresh []*Unit
	for key, spec := range specs {
		u := old.units[key]
		if u == nil || !reflect.DeepEqual(u.Spec, spec) {
			u = s.newUnit(spec, next.tenants[spec.Settings.Tenant], u)
			u.steer(deployments[key])
			fresh = append(fresh, u)
		}
		next.units[key] = u
	}
	if err := s.prepare(ctx, fresh, old); err != nil {
		for _, u := range fresh {
			u.free()
		}
		return err
	}

	for _, t := range next.tenants {
		t.enforce()
	}
	s.roster.Store(next)
	for key, u := range old.units {
		if next.units[key] != u {
			u.retire()
		}
	}
	for key, u := range next.units {
		u.steer(deployments[key])
	}
	for _, u := range fresh {
		s.background.Go(u.live)
	}
	return nil
}

// specs returns the config's workers and the tenants'.
func (r *roster) specs() []Spec {
	specs := configured(r.config)
	for _, t := range r.tenants {
		specs = append(specs, t.submitted...)
	}
	for i := range specs {
		if t := r.tenants[specs[i].Settings.Tenant]; t != nil {
			specs[i].tenantID, specs[i].space, specs[i].output, specs[i].moduleSize = t.record.ID, t.Space, t.Limits.Output, t.Limits.ModuleSize
		}
	}
	return specs
}

// prepare loads the modules of the config's new workers, so that a bad one stops the change before it
// is made. A tenant's are loaded afterwards, and a bad one stops only itself.
func (s *Service) prepare(ctx context.Context, fresh []*Unit, old *roster) error {
	loads, ctx := errgroup.WithContext(ctx)
	loads.SetLimit(2 * runtime.NumCPU())
	for _, u := range fresh {
		if u.Submitted {
			continue
		}
		loads.Go(func() error {
			err := u.broken
			if err == nil {
				// A stored module must not stop a host from starting: only a running one can replace it.
				if err = u.refresh(ctx); u.Settings.Module == config.Managed && old.units[u.Key] == nil {
					return nil
				}
			}
			if err != nil {
				return fmt.Errorf("workers.%s: %w", u.Key, err)
			}
			return nil
		})
	}
	return loads.Wait()
}
