package catalog

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// A Tenant is what has come through the API of one tenant.
type Tenant struct {
	// ID is random, and names the tenant's other records: a new tenant of an old name inherits nothing.
	ID string `json:"id"`
	// Before is how many tenants have had the name and been deleted. It is all that is left of those.
	Before int `json:"before,omitempty"`
	// Limits are absent for a tenant of the config file.
	Limits  json.RawMessage              `json:"limits,omitempty"`
	Tokens  []Token                      `json:"tokens,omitempty"`
	Workers map[string]json.RawMessage   `json:"workers,omitempty"`
	Secrets map[string]map[string]string `json:"secrets,omitempty"` // by worker
	// Queues are all that its workers have named. They outlast their workers, and count as its backlog.
	Queues []string `json:"queues,omitempty"`
	// Bindings are all that its workers have made, as exchange, queue and key. They too outlast them.
	Bindings [][3]string `json:"bindings,omitempty"`
}

// Space returns the name under which a tenant has its queues and its usage. A second tenant of a name
// gets another, because the first one's delayed messages, or a host that is slow to drain, can still
// reach the old queues.
func (t *Tenant) Space(name string) string {
	if t.Before == 0 {
		return name
	}
	return fmt.Sprintf("%s~%d", name, t.Before+1)
}

// A Token is a tenant's credential. It is random and long, so a fast hash is enough.
type Token struct {
	ID      string    `json:"id"`
	Hash    string    `json:"hash"`
	Created time.Time `json:"created"`
}

// tokenPrefix lets scanners for leaked secrets know a token. The tenant's name and a dot follow it.
const tokenPrefix = "wwt_"

func hash(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// AddToken returns a new token, which cannot be had again, and its id.
func (t *Tenant) AddToken(name string) (token, id string) {
	token = tokenPrefix + name + "." + rand.Text()
	t.Tokens = append(t.Tokens, Token{ID: TokenID(token), Hash: hash(token), Created: time.Now().UTC()})
	return token, TokenID(token)
}

// TokenTenant returns the name of the tenant that a token claims to be of.
func TokenTenant(token string) string {
	rest, found := strings.CutPrefix(token, tokenPrefix)
	if name, _, ok := strings.Cut(rest, "."); found && ok {
		return name
	}
	return ""
}

// TokenID returns the id of a token. Anything else is taken to be an id already.
func TokenID(text string) string {
	if TokenTenant(text) == "" {
		return text
	}
	return hash(text)[:8]
}

// FindToken returns the id of one of the tenant's tokens, or "".
func (t *Tenant) FindToken(token string) string {
	hashed := []byte(hash(token))
	for _, own := range t.Tokens {
		if subtle.ConstantTimeCompare(hashed, []byte(own.Hash)) == 1 {
			return own.ID
		}
	}
	return ""
}

const tenantsKey = "catalog/tenants"

func tenantKey(name string) string { return "catalog/tenant/" + name }

// Tenant reads a tenant's record. Its ID is "" if there is none.
func (c Catalog) Tenant(ctx context.Context, name string) (Tenant, error) {
	return Get[Tenant](ctx, c.Store, tenantKey(name))
}

// Tenants reads every tenant's record.
func (c Catalog) Tenants(ctx context.Context) (map[string]Tenant, error) {
	names, err := Get[[]string](ctx, c.Store, tenantsKey)
	if err != nil {
		return nil, err
	}
	return GetAll(names, func(name string) (Tenant, error) { return c.Tenant(ctx, name) })
}

// GetAll reads many records at once, so that they share round trips.
func GetAll[T any](names []string, get func(string) (T, error)) (map[string]T, error) {
	var mu sync.Mutex
	var reads errgroup.Group
	reads.SetLimit(256)
	records := make(map[string]T, len(names))
	for _, name := range names {
		reads.Go(func() error {
			record, err := get(name)
			mu.Lock()
			defer mu.Unlock()
			records[name] = record
			return err
		})
	}
	return records, reads.Wait()
}

// ChangeTenant changes a tenant's record, which change sees with no ID if it is new.
func (c Catalog) ChangeTenant(ctx context.Context, name string, change func(*Tenant) error) error {
	// The list comes first: a name with no record is ignored, but a record with no name would be lost.
	if err := c.enlist(ctx, tenantsKey, name); err != nil {
		return err
	}
	_, err := Update(ctx, c.Store, tenantKey(name), func(t *Tenant) error {
		if t.Workers == nil {
			t.Workers = map[string]json.RawMessage{}
		}
		if t.Secrets == nil {
			t.Secrets = map[string]map[string]string{}
		}
		err := change(t)
		if t.ID == "" {
			t.ID = rand.Text()
		}
		return err
	})
	if err != nil {
		return err
	}
	return c.announce(ctx)
}

// WorkerKey names the Deployment of one of the tenant's workers.
func (t *Tenant) WorkerKey(worker string) string { return t.ID + "/" + worker }

// ForgetWorker removes a worker's Deployment with its modules.
func (c Catalog) ForgetWorker(ctx context.Context, key string) error {
	if _, err := c.Steer(ctx, key, func(d *Deployment) error {
		*d = Deployment{}
		return nil
	}); err != nil {
		return err
	}
	return c.Store.Set(ctx, deploymentKey(key), nil, 0)
}

// DeleteTenant empties the record of the tenant with that id. Its workers' are left to ForgetWorker.
func (c Catalog) DeleteTenant(ctx context.Context, name, id string) error {
	if _, err := Update(ctx, c.Store, tenantKey(name), func(t *Tenant) error {
		if t.ID != id {
			return errUnchanged
		}
		*t = Tenant{Before: t.Before + 1}
		return nil
	}); err != nil {
		return err
	}
	return c.announce(ctx)
}
