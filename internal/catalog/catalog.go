// Package catalog is what hosts keep in the state store about their workers: deployed modules and
// their history, pauses, tenants with their tokens, workers and secrets, and usage.
//
// The records are JSON, and are stored data: fields may be added, but not changed. The keys are
//
//	catalog/revision              changes with every other record, so that hosts need watch only it
//	catalog/tenants               the names of the tenants that have a record
//	catalog/tenant/NAME           a Tenant
//	catalog/worker/KEY            a Deployment
//	catalog/module/BLOB/N         a part of a module
//	catalog/usage/MONTH           the names of the tenants that have usage in it
//	catalog/usage/MONTH/TENANT    their usage, by worker
package catalog

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/wasmworker/wasmworker/internal/state"
)

// Catalog reads and writes the records.
type Catalog struct {
	Store state.Store
}

const revisionKey = "catalog/revision"

// Revision returns a text that differs after any change. A host that dies between a change and its
// new revision leaves that change unannounced, so readers also look now and then regardless.
func (c Catalog) Revision(ctx context.Context) (string, error) {
	revision, err := c.Store.Get(ctx, revisionKey)
	return string(revision), err
}

func (c Catalog) announce(ctx context.Context) error {
	return c.Store.Set(ctx, revisionKey, []byte(rand.Text()), 0)
}

// Get reads a JSON record. One that is absent is zero.
func Get[T any](ctx context.Context, store state.Store, key string) (record T, err error) {
	stored, err := store.Get(ctx, key)
	if err == nil {
		record, err = decode[T](key, stored)
	}
	return record, err
}

func decode[T any](key string, stored []byte) (record T, err error) {
	if stored != nil {
		if err = json.Unmarshal(stored, &record); err != nil {
			err = fmt.Errorf("the state store's %s cannot be read: %w", key, err)
		}
	}
	return record, err
}

// errUnchanged lets a change say that there is nothing to write.
var errUnchanged = errors.New("unchanged")

// Update changes a JSON record. If another host changes it meanwhile, change runs again on that.
func Update[T any](ctx context.Context, store state.Store, key string, change func(*T) error) (T, error) {
	stored, err := store.Get(ctx, key)
	for {
		var record T
		if err == nil {
			record, err = decode[T](key, stored)
		}
		if err == nil {
			err = change(&record)
		}
		if errors.Is(err, errUnchanged) {
			return record, nil
		} else if err != nil {
			return record, err
		}
		changed, _ := json.Marshal(record) // the records hold nothing that JSON cannot
		var swapped bool
		if swapped, stored, err = store.Swap(ctx, key, stored, changed, 0); swapped {
			return record, err
		}
	}
}

// enlist adds a name to a list.
func (c Catalog) enlist(ctx context.Context, key, name string) error {
	_, err := Update(ctx, c.Store, key, func(names *[]string) error {
		i, found := slices.BinarySearch(*names, name)
		if found {
			return errUnchanged
		}
		*names = slices.Insert(*names, i, name)
		return nil
	})
	return err
}
