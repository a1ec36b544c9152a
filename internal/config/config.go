// Package config reads the settings of a host from its file, the environment and flags.
// docs/configuration.md describes each of them.
package config

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Config is everything that a host is told. After Load, no setting needs a default filled in.
type Config struct {
	Broker       Broker            `koanf:"broker" for:"queues"`
	DataDir      Path              `koanf:"data_dir"`
	HTTP         HTTP              `koanf:"http"`
	State        State             `koanf:"state" for:"queues"`
	DrainTimeout time.Duration     `koanf:"drain_timeout"`
	LogLevel     slog.Level        `koanf:"log_level"`
	MaxMemory    Size              `koanf:"max_memory"`
	Tenants      map[string]Tenant `koanf:"tenants" for:"queues"`
	Defaults     Worker            `koanf:"defaults" for:"queues"`
	Workers      map[string]Worker `koanf:"workers" for:"queues"`

	// File is the file that was read, or "" if there was none.
	File string `koanf:"-"`
}

// Broker says where the queues are.
type Broker struct {
	URL           []string `koanf:"url"`
	TLS           TLS      `koanf:"tls"`
	Declare       bool     `koanf:"declare"`
	ManagementURL string   `koanf:"management_url"`
}

// HTTP says where the host answers.
type HTTP struct {
	Listen string `koanf:"listen"`
	Token  string `koanf:"token"`
	TLS    TLS    `koanf:"tls"`
}

// State says where the state store is.
type State struct {
	URL string `koanf:"url"`
	TLS TLS    `koanf:"tls"`
}

// The kinds of broker and of state store.
const (
	Embedded = "embedded"
	RabbitMQ = "RabbitMQ"
	NATS     = "NATS"
	Redis    = "Redis"
)

// Kind returns the kind of server that a URL names, or "".
func Kind(url string) string {
	scheme, _, found := strings.Cut(strings.ToLower(url), "://")
	if !found && scheme == Embedded {
		return Embedded
	}
	if !found {
		return ""
	}
	return map[string]string{"amqp": RabbitMQ, "amqps": RabbitMQ, "nats": NATS, "tls": NATS, "redis": Redis, "rediss": Redis}[scheme]
}

// Kind returns the kind of the broker.
func (b *Broker) Kind() string { return Kind(b.URL[0]) }

// WorkerNames returns the names of the workers, sorted.
func (c *Config) WorkerNames() []string { return slices.Sorted(maps.Keys(c.Workers)) }

// check fills in the settings that follow from others, and finds those that cannot be. No error
// quotes a URL, since one that is malformed may hold a password anywhere.
func (c *Config) check() error {
	if len(c.Broker.URL) == 0 {
		return errors.New("broker.url: the list is empty")
	}
	for _, url := range c.Broker.URL {
		if kind := Kind(url); kind == "" || kind == Redis {
			return errors.New("broker.url: write embedded, or an address that starts with amqp://, amqps://, nats:// or tls://")
		} else if kind != c.Broker.Kind() {
			return errors.New("broker.url: the addresses of a cluster must be of one kind of broker")
		}
		if err := checkURL(url); err != nil {
			return fmt.Errorf("broker.url: %w", err)
		}
	}
	if kind := Kind(c.State.URL); c.State.URL != "" && (kind == "" || kind == RabbitMQ) {
		return errors.New("state.url: write embedded, or an address that starts with nats://, tls://, redis:// or rediss://")
	}
	if err := checkURL(c.State.URL); err != nil {
		return fmt.Errorf("state.url: %w", err)
	}
	if c.State.URL == "" && c.Broker.Kind() != RabbitMQ {
		c.State = State{URL: strings.Join(c.Broker.URL, ","), TLS: c.Broker.TLS}
	}
	if Kind(c.State.URL) == Embedded {
		c.State.URL = Embedded
	}
	if _, _, err := net.SplitHostPort(c.HTTP.Listen); err != nil {
		return fmt.Errorf("http.listen: %q is not an address with a port; write it like 127.0.0.1:9470", c.HTTP.Listen)
	}
	for name, t := range c.Tenants {
		if err := t.Check(name); err != nil {
			return fmt.Errorf("tenants.%s%w", name, err)
		}
	}
	for _, name := range c.WorkerNames() {
		w := c.Workers[name]
		if strings.Contains(name, "/") || name == "" {
			return fmt.Errorf("workers: %q cannot be a name: it is empty or has a /, which marks a tenant's worker", name)
		}
		if err := c.CheckWorker(name, &w); err != nil {
			return fmt.Errorf("workers.%s.%w", name, err)
		}
		if t, ok := c.Tenants[w.Tenant]; ok {
			if err := t.Admit(&w); err != nil {
				return fmt.Errorf("workers.%s.%w", name, err)
			}
		} else if w.Tenant != "" {
			return fmt.Errorf("workers.%s.tenant: %q is not one of the config's tenants", name, w.Tenant)
		}
		c.Workers[name] = w
	}
	return CheckRoutes(c.Workers)
}

// checkURL also refuses an address whose password would be taken for its host, and then be printed.
func checkURL(text string) error {
	if u, err := url.Parse(text); err != nil || u.User == nil && strings.Contains(text, "@") {
		return errors.New("not an address like SCHEME://USER:PASSWORD@HOST:PORT; percent-encode any of / ? # @ % and spaces in its parts")
	}
	return nil
}
