package admin

import (
	"io"
	"maps"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/service"
)

// None is the input of an operation that takes nothing.
type None struct{}

// Done is the result of an operation that has nothing more to say.
type Done struct {
	Done bool `json:"done"`
}

func done(err error) (Done, error) { return Done{true}, err }

// WorkerRef names a worker. To the operator, a tenant's is TENANT/NAME.
type WorkerRef struct {
	Worker string `json:"worker"`
}

// Session says whose a token is.
type Session struct {
	Tenant  string `json:"tenant" jsonschema:"empty for the operator"`
	Broker  string `json:"broker" jsonschema:"embedded, NATS or RabbitMQ"`
	Version string `json:"version"`
}

// GetSession is how the console checks a token.
var GetSession = one(route{id: "getSession", method: http.MethodGet, path: "/session", summary: "Say whose the token is"},
	func(c *call, _ None) (Session, error) {
		tenant, err := c.tenantName("")
		return Session{Tenant: tenant, Broker: c.service.Config().Broker.Kind(), Version: service.Version()}, err
	})

func (c *call) status(u *service.Unit) service.Status {
	status := u.Status(c)
	status.Worker, status.Queue = c.nameOf(u), c.short(status.Queue)
	return status
}

// ListWorkers is `status`.
var ListWorkers = many(route{id: "listWorkers", method: http.MethodGet, path: "/workers", summary: "List the workers, with their state and counts"},
	func(c *call, _ None, emit func(service.Status) error) error {
		units := c.units()
		statuses := make([]service.Status, len(units))
		var asking errgroup.Group
		asking.SetLimit(64)
		for i, u := range units {
			asking.Go(func() error {
				statuses[i] = c.status(u)
				return nil
			})
		}
		return emitAll(statuses, asking.Wait(), emit)
	})

func emitAll[T any](results []T, err error, emit func(T) error) error {
	for i := 0; err == nil && i < len(results); i++ {
		err = emit(results[i])
	}
	return err
}

// Detail is a worker with its settings.
type Detail struct {
	service.Status
	Submitted bool           `json:"submitted" jsonschema:"it came through the API, not from the config file"`
	Settings  map[string]any `json:"settings" jsonschema:"as in the config, but for secrets"`
	Secrets   []string       `json:"secrets" jsonschema:"their names; the values are never read back"`
}

// GetWorker is `status WORKER`.
var GetWorker = one(route{id: "getWorker", method: http.MethodGet, path: "/workers/{worker}", summary: "Show a worker with its settings"},
	func(c *call, in WorkerRef) (Detail, error) {
		u, err := c.unit(in.Worker)
		if err != nil {
			return Detail{}, err
		}
		w := u.Settings
		detail := Detail{Status: c.status(u), Submitted: u.Submitted, Secrets: append([]string{}, slices.Sorted(maps.Keys(w.Secrets))...)}
		if w.Secrets = nil; w.Notify != "" {
			w.Notify = config.Origin(w.Notify) + "/…" // the path of a webhook is its password
		}
		if c.tenant != nil && !u.Submitted { // the operator wrote these, and they tell of the host
			w.Module, w.Args, w.Env, w.Files, w.HTTPCA, w.Notify = "", nil, nil, nil, "", ""
		}
		w.Queue, w.DLQ, w.Output, w.Bindings = c.short(w.Queue), config.DLQ(c.short(string(w.DLQ))), c.short(w.Output), slices.Clone(w.Bindings)
		for i := range w.Bindings {
			w.Bindings[i].Exchange = c.short(w.Bindings[i].Exchange)
		}
		detail.Settings = config.Describe(w)
		return detail, nil
	})

// steering returns an operation's work: to change a worker, and give its status after that.
func steering[In interface{ worker() string }](change func(*call, *service.Unit, In) error) func(*call, In) (service.Status, error) {
	return func(c *call, in In) (service.Status, error) {
		u, err := c.unit(in.worker())
		if err == nil {
			err = change(c, u, in)
		}
		if err != nil {
			return service.Status{}, err
		}
		return c.settled(u.Key)
	}
}

func (r WorkerRef) worker() string { return r.Worker }

// settled waits until a change has taken effect on this host. The change may have made the unit anew.
func (c *call) settled(key string) (service.Status, error) {
	u, err := c.unit(key)
	if err != nil {
		return service.Status{}, err
	}
	u.Settle(c)
	return c.status(u), nil
}

// Pause is `pause`.
var Pause = one(route{id: "pause", method: http.MethodPost, path: "/workers/{worker}/pause", summary: "Drain a worker on every host, until it is resumed"},
	steering(func(c *call, u *service.Unit, _ WorkerRef) error { return u.SetPaused(c, true) }))

// Resume is `resume`.
var Resume = one(route{id: "resume", method: http.MethodPost, path: "/workers/{worker}/resume", summary: "Let a paused worker run again"},
	steering(func(c *call, u *service.Unit, _ WorkerRef) error { return u.SetPaused(c, false) }))

// Submission is a YAML or JSON text with workers, as in the config.
type Submission struct {
	Upload
	Tenant string `json:"tenant,omitempty" jsonschema:"whose workers they are; only the operator needs to say"`
}

// Apply is `worker apply`.
var Apply = many(route{id: "applyWorkers", method: http.MethodPost, path: "/workers", upload: "application/yaml", summary: "Add or replace a tenant's workers, all or none"},
	func(c *call, in Submission, emit func(service.Status) error) error {
		tenant, err := c.tenantName(in.Tenant)
		if err != nil {
			return err
		} else if tenant == "" {
			return service.BadInput("say whose workers these are with --tenant; the operator's own belong in the config file, which SIGHUP reloads")
		}
		text, err := io.ReadAll(io.LimitReader(in.Content, config.MaxSubmission+1))
		if err != nil {
			return err
		}
		keys, err := c.service.Apply(c, tenant, text)
		c.note("workers", keys)
		for i := 0; err == nil && i < len(keys); i++ {
			var status service.Status
			if status, err = c.settled(keys[i]); err == nil {
				err = emit(status)
			}
		}
		return err
	})

// DeleteWorker is `worker delete`.
var DeleteWorker = one(route{id: "deleteWorker", method: http.MethodDelete, path: "/workers/{worker}", summary: "Drain and remove a tenant's worker; its queues stay"},
	func(c *call, in WorkerRef) (Done, error) {
		u, err := c.unit(in.Worker)
		if err == nil {
			err = u.Delete(c)
		}
		return done(err)
	})

// SecretRef names a secret.
type SecretRef struct {
	WorkerRef
	Name string `json:"name"`
}

// Secret is a secret with its value.
type Secret struct {
	SecretRef
	Value string `json:"value"`
}

// SetSecret is `secret set`.
var SetSecret = one(route{id: "setSecret", method: http.MethodPut, path: "/workers/{worker}/secrets/{name}", summary: "Set a secret of a tenant's worker"},
	steering(func(c *call, u *service.Unit, in Secret) error { return u.SetSecret(c, in.Name, &in.Value) }))

// DeleteSecret is `secret delete`.
var DeleteSecret = one(route{id: "deleteSecret", method: http.MethodDelete, path: "/workers/{worker}/secrets/{name}", summary: "Remove a secret of a tenant's worker"},
	steering(func(c *call, u *service.Unit, in SecretRef) error { return u.SetSecret(c, in.Name, nil) }))
