package admin

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/service"
)

// Every name in a request passes through this file, which is all that keeps tenants apart. A tenant's
// names are only ever looked up among its own, so another's cannot even be told from one that is absent.

func (c *call) owns(u *service.Unit) bool {
	return c.tenant == nil || u.Settings.Tenant == c.tenant.Name
}

func (c *call) units() []*service.Unit {
	return slices.DeleteFunc(c.service.Units(), func(u *service.Unit) bool { return !c.owns(u) })
}

// nameOf returns what the caller calls a worker.
func (c *call) nameOf(u *service.Unit) string {
	if c.tenant != nil {
		return u.Name
	}
	return u.Key
}

func (c *call) unit(name string) (*service.Unit, error) {
	keys := []string{name}
	if c.tenant != nil {
		keys = append(keys, c.tenant.Name+"/"+name)
	}
	for _, key := range keys {
		if u := c.service.Unit(key); u != nil && c.owns(u) {
			return u, nil
		}
	}
	var names []string
	for _, u := range c.units() {
		names = append(names, c.nameOf(u))
	}
	return nil, NoSuchWorker(name, names)
}

// NoSuchWorker is the error for a name that is none of those.
func NoSuchWorker(name string, names []string) error {
	hint := "there are none"
	if len(names) > 0 {
		const shown = 10
		if nearest, near := config.Nearest(name, names); near {
			hint = "did you mean " + nearest + "?"
		} else if hint = "choose from " + strings.Join(names[:min(len(names), shown)], ", "); len(names) > shown {
			hint += fmt.Sprintf(" and %d more", len(names)-shown)
		}
	}
	return &Error{Status: http.StatusNotFound, Input: true, Message: fmt.Sprintf("there is no worker %.100q; %s", name, hint)}
}

// queue returns the broker's name of a queue. A tenant has only those that its workers name.
func (c *call) queue(name string) (string, error) {
	if c.tenant == nil {
		return name, nil
	}
	own := c.service.TenantQueues(c.tenant.Name)
	for _, candidate := range []string{c.exchange(name), name} {
		if slices.Contains(own, candidate) {
			return candidate, nil
		}
	}
	return "", &Error{Status: http.StatusNotFound, Message: fmt.Sprintf("none of the tenant's workers names a queue %.100q; apply one first", name)}
}

// exchange returns the broker's name of an exchange.
func (c *call) exchange(name string) string {
	if c.tenant == nil {
		return name
	}
	return config.TenantPrefix(c.tenant.Space) + name
}

// short is the reverse of queue and exchange.
func (c *call) short(name string) string { return strings.TrimPrefix(name, c.exchange("")) }

// tenantName returns whom a call is about: the caller, or whom the operator names.
func (c *call) tenantName(named string) (string, error) {
	switch {
	case c.tenant == nil:
		return named, nil
	case named != "" && named != c.tenant.Name:
		return "", &Error{Status: http.StatusForbidden, Message: "a tenant's token is for that tenant alone"}
	}
	return c.tenant.Name, nil
}
