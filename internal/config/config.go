// Package config reads the settings of a host from its file, the environment and flags.
// docs/configuration.md describes each of them.
package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"
)

// Config is everything that a host is told. After Load, no setting needs a default filled in.
type Config struct {
	Broker       Broker            `koanf:"broker"`
	DataDir      Path              `koanf:"data_dir"`
	HTTP         HTTP              `koanf:"http"`
	State        State             `koanf:"state"`
	DrainTimeout time.Duration     `koanf:"drain_timeout"`
	LogLevel     slog.Level        `koanf:"log_level"`
	Defaults     Worker            `koanf:"defaults"`
	Workers      map[string]Worker `koanf:"workers"`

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
}

// State says where the state store is.
type State struct {
	URL string `koanf:"url"`
	TLS TLS    `koanf:"tls"`
}

// TLS names PEM files.
type TLS struct {
	CA   Path `koanf:"ca"`
	Cert Path `koanf:"cert"`
	Key  Path `koanf:"key"`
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
	for _, name := range c.WorkerNames() {
		w := c.Workers[name]
		if err := c.CheckWorker(name, &w); err != nil {
			return fmt.Errorf("workers.%s.%w", name, err)
		}
		c.Workers[name] = w
	}
	return c.checkRoutes()
}

// checkURL also refuses an address whose password would be taken for its host, and then be printed.
func checkURL(text string) error {
	if u, err := url.Parse(text); err != nil || u.User == nil && strings.Contains(text, "@") {
		return errors.New("not an address like SCHEME://USER:PASSWORD@HOST:PORT; percent-encode any of / ? # @ % and spaces in its parts")
	}
	return nil
}

// checkRoutes refuses workers that would share a queue, or pass a message round for ever.
func (c *Config) checkRoutes() error {
	serving := map[string]string{}
	for _, name := range c.WorkerNames() {
		queue := c.Workers[name].Queue
		if other, taken := serving[queue]; taken {
			return fmt.Errorf("workers.%s.queue: %s serves %q too, and each would get only some of its messages; give each a queue of its own, bound to one exchange", name, other, queue)
		}
		serving[queue] = name
	}
	cleared := map[string]bool{}
	var follow func(route []string) error
	follow = func(route []string) error {
		name := route[len(route)-1]
		if first := slices.Index(route, name); first < len(route)-1 {
			return fmt.Errorf("workers.%s: output and dlq lead round in a circle (%s), so a message could loop for ever", name, strings.Join(route[first:], " → "))
		}
		for _, queue := range []string{c.Workers[name].Output, string(c.Workers[name].DLQ)} {
			if next, served := serving[queue]; served && !cleared[next] {
				if err := follow(append(route, next)); err != nil {
					return err
				}
			}
		}
		cleared[name] = true
		return nil
	}
	for _, name := range c.WorkerNames() {
		if err := follow([]string{name}); err != nil {
			return err
		}
	}
	return nil
}

// Load reads the files. It returns nil if none is named.
func (t TLS) Load() (*tls.Config, error) {
	if t == (TLS{}) {
		return nil, nil
	}
	roots, err := LoadRoots(t.CA)
	if err != nil {
		return nil, fmt.Errorf("ca: %w", err)
	}
	config := &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	if (t.Cert == "") != (t.Key == "") {
		return nil, errors.New("cert: a certificate and its key go together; give both")
	}
	if t.Cert != "" {
		pair, err := tls.LoadX509KeyPair(string(t.Cert), string(t.Key))
		if err != nil {
			return nil, fmt.Errorf("cert: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// LoadRoots returns the system's authorities with those of a PEM file, or nil if none is named.
func LoadRoots(file Path) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(string(file))
	if err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", file)
	}
	return roots, nil
}
