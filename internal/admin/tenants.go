package admin

import (
	"cmp"
	"encoding/json"
	"net/http"
	"time"

	"github.com/wasmworker/wasmworker/internal/catalog"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/service"
)

// TenantRef names a tenant.
type TenantRef struct {
	Tenant string `json:"tenant"`
}

// TenantLimits are limits for a tenant.
type TenantLimits struct {
	TenantRef
	Limits map[string]any `json:"limits,omitempty" jsonschema:"as under tenants: in the config"`
}

func (l TenantLimits) text(c *call) []byte {
	text, _ := json.Marshal(l.Limits) // it came as JSON
	c.note("limits", string(text))
	return text
}

// TenantInfo describes a tenant.
type TenantInfo struct {
	TenantLimits
	Configured bool        `json:"configured" jsonschema:"its limits are in the config file"`
	Tokens     []TokenInfo `json:"tokens"`
}

// TokenInfo describes a token.
type TokenInfo struct {
	ID      string    `json:"id"`
	Created time.Time `json:"created"`
}

// NewToken is a token, which is shown only this once.
type NewToken struct {
	Tenant string `json:"tenant"`
	Token  string `json:"token"`
	ID     string `json:"id"`
}

// ListTenants is `tenant list`.
var ListTenants = many(route{id: "listTenants", method: http.MethodGet, path: "/tenants", summary: "List the tenants with their limits; a tenant sees itself"},
	func(c *call, _ None, emit func(TenantInfo) error) error {
		var infos []TenantInfo
		for _, name := range c.service.Tenants() {
			t := c.service.Tenant(name)
			if _, foreign := c.tenantName(name); t == nil || foreign != nil {
				continue
			}
			info := TenantInfo{TenantLimits: TenantLimits{TenantRef{name}, config.Describe(t.Limits)}, Configured: t.Configured, Tokens: []TokenInfo{}}
			for _, token := range t.Tokens() {
				info.Tokens = append(info.Tokens, TokenInfo{token.ID, token.Created})
			}
			infos = append(infos, info)
		}
		return emitAll(infos, nil, emit)
	})

// CreateTenant is `tenant create`.
var CreateTenant = one(route{id: "createTenant", method: http.MethodPost, path: "/tenants", operator: true, summary: "Make a tenant and its first token"},
	func(c *call, in TenantLimits) (NewToken, error) {
		c.note("tenant", in.Tenant)
		token, id, err := c.service.CreateTenant(c, in.Tenant, in.text(c))
		return NewToken{in.Tenant, token, id}, err
	})

// SetLimits is `tenant set`.
var SetLimits = one(route{id: "setLimits", method: http.MethodPatch, path: "/tenants/{tenant}", operator: true, summary: "Change some of a tenant's limits"},
	func(c *call, in TenantLimits) (Done, error) {
		return done(c.service.SetLimits(c, in.Tenant, in.text(c)))
	})

// TenantRemoval is the end of a tenant.
type TenantRemoval struct {
	TenantRef
	Purge bool `json:"purge,omitempty" jsonschema:"lose the messages that its queues still hold"`
}

// DeleteTenant is `tenant delete`.
var DeleteTenant = one(route{id: "deleteTenant", method: http.MethodDelete, path: "/tenants/{tenant}", operator: true, summary: "Remove a tenant with its tokens, workers, modules and queues"},
	func(c *call, in TenantRemoval) (Done, error) {
		c.note("purge", in.Purge)
		return done(c.service.DeleteTenant(c, in.Tenant, in.Purge))
	})

// CreateToken is `tenant token`.
var CreateToken = one(route{id: "createToken", method: http.MethodPost, path: "/tenants/{tenant}/tokens", operator: true, summary: "Make another token for a tenant"},
	func(c *call, in TenantRef) (NewToken, error) {
		token, id, err := c.service.AddToken(c, in.Tenant)
		c.note("id", id)
		return NewToken{in.Tenant, token, id}, err
	})

// TokenRef names a token.
type TokenRef struct {
	TenantRef
	ID string `json:"id" jsonschema:"or all"`
}

// RevokeToken is `tenant token --revoke`.
var RevokeToken = one(route{id: "revokeToken", method: http.MethodDelete, path: "/tenants/{tenant}/tokens/{id}", operator: true, summary: "Revoke a tenant's token"},
	func(c *call, in TokenRef) (Done, error) { return done(c.service.RevokeToken(c, in.Tenant, in.ID)) })

// UsageQuery selects usage.
type UsageQuery struct {
	Tenant string `json:"tenant,omitempty" jsonschema:"default: all, and the operator's own"`
	Month  string `json:"month,omitempty" jsonschema:"such as 2027-01, in UTC; default: this one"`
}

// GetUsage is `usage`.
var GetUsage = many(route{id: "usage", method: http.MethodGet, path: "/usage", summary: "Report CPU time and messages for each worker, over all hosts"},
	func(c *call, in UsageQuery, emit func(service.Usage) error) error {
		tenant, err := c.tenantName(in.Tenant)
		if err != nil {
			return err
		}
		month := cmp.Or(in.Month, time.Now().UTC().Format(catalog.MonthLayout))
		if _, err := time.Parse(catalog.MonthLayout, month); err != nil {
			return service.BadInput("month: %.20q is not a month; write it like 2027-01", month)
		}
		rows, err := c.service.Usage(c, month, tenant)
		return emitAll(rows, err, emit)
	})
