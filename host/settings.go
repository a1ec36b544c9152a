package host

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/wasmworker/wasmworker/host/internal/egress"
	"github.com/wasmworker/wasmworker/host/internal/wasi"
)

// The defaults of [Settings].
const (
	DefaultTimeout = 30 * time.Second
	DefaultMemory  = 128 << 20
)

const (
	wasmPage = 64 << 10
	// maxMemory is one page short of all that 32 bits reach, since wazero keeps the size in 32 bits.
	maxMemory = 1<<32 - wasmPage
	// maxTimeout keeps sums of times from overflowing.
	maxTimeout = 100 * 365 * 24 * time.Hour
)

// Settings are the limits of a module and all that it is granted. The zero value grants nothing.
type Settings struct {
	Name    string        // the first of the handler's arguments; default "handler"
	Timeout time.Duration // for one message, without waits for a turn on the CPU
	Memory  int64         // bytes of linear memory for each instance
	Output  int64         // bytes that a message may write, and as many that it may publish; at most and by default 16 MiB
	Group   *Group        // whose limits it shares; nil is none

	Args    []string
	Env     map[string]string
	Secrets map[string]string // like Env, and masked in logs and results
	Files   map[string]string // the host's folder for each of the guest's paths, read-only

	AllowHTTP    []string       // entries that pass CheckOrigin
	HTTPRoots    *x509.CertPool // nil trusts the system's
	AllowPublish []string       // queues and exchanges
	KV           KV             // nil denies the key-value calls

	// WrapHTTP, if set, is put around each HTTP request, whose context comes from that of Handle.
	WrapHTTP func(http.RoundTripper) http.RoundTripper
	Logger   *slog.Logger // for what the handler logs; nil discards it
}

// KV is the store behind a module's key-value calls, which sees its keys as the handler gives them.
// It is called concurrently, and must return when ctx ends. A ttl of zero never expires.
type KV interface {
	// Get returns the value of a key, or nil if it is absent. An empty value is not nil.
	Get(ctx context.Context, key string) ([]byte, error)
	// Set gives a key a value, or deletes it if value is nil.
	Set(ctx context.Context, key string, value []byte, ttl time.Duration) error
	// Swap is a Set that happens only if the key holds old, or is absent if old is nil.
	Swap(ctx context.Context, key string, old, value []byte, ttl time.Duration) (swapped bool, current []byte, err error)
}

// CheckOrigin says what is wrong with an entry of [Settings.AllowHTTP]. An entry is an origin, such as
// https://api.example.com, or a range of private addresses, such as 10.2.0.0/16, to which the names of
// the listed origins may lead.
func CheckOrigin(origin string) error { return new(egress.Policy).Allow(origin) }

// apply checks settings, and keeps what the module needs of them. It shares no map or slice with them.
func (m *Module) apply(s Settings) error {
	if s.Timeout < 0 || s.Memory < 0 || s.Output < 0 {
		return errors.New("timeout, memory and output cannot be negative")
	}
	m.timeout = min(cmp.Or(s.Timeout, DefaultTimeout), maxTimeout)
	m.memory = min(cmp.Or(s.Memory, DefaultMemory), maxMemory)
	total := m.runtime.maxMemory
	if s.Group != nil {
		total = s.Group.mostMemory
	}
	if total > 0 && m.memory > total {
		return fmt.Errorf("memory: %s is more than this host has room for, %dMiB; lower it, or raise max_memory", formatBytes(m.memory), total>>20)
	}
	m.output = int(min(cmp.Or(s.Output, maxOutput), maxOutput))
	if m.group = s.Group; m.group != nil {
		m.share = m.group.share
	}
	m.kv, m.allowPublish = s.KV, slices.Clone(s.AllowPublish)
	if err := checkSecrets(s.Secrets); err != nil {
		return err
	}
	m.secrets = newSecrets(s.Secrets)
	m.logs = newLogs(s.Logger)

	m.args = append([]string{cmp.Or(s.Name, "handler")}, s.Args...)
	if strings.Contains(strings.Join(m.args, ""), "\x00") {
		return errors.New("args: an argument has a NUL byte")
	}
	env := map[string]string{}
	maps.Copy(env, s.Env)
	maps.Copy(env, s.Secrets)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(env[name], "\x00") {
			return fmt.Errorf("env or secrets: %q cannot be a variable: it is empty, or has = in its name or a NUL byte", name)
		}
		m.env = append(m.env, name+"="+env[name])
	}

	var err error
	if m.http, err = newEgress(s.AllowHTTP, s.HTTPRoots, m.runtime.network); err != nil {
		return err
	}
	if s.WrapHTTP != nil {
		m.http.Wrap(s.WrapHTTP)
	}

	for _, name := range slices.Sorted(maps.Keys(s.Files)) {
		mount, err := wasi.NewMount(path.Join("/", name), s.Files[name])
		if err != nil {
			return fmt.Errorf("files: %s needs a folder that can be read: %w", name, err)
		}
		m.mounts = append(m.mounts, mount)
	}
	return nil
}

// initTimeout returns how long the start function and the initialiser may take together. It is not the
// message's timeout: a short one must not refuse a language runtime that needs longer to start, and a
// long one must not keep a deployment waiting on a module that spins.
func (m *Module) initTimeout() time.Duration {
	const shortest, longest, perMiB = 200 * time.Millisecond, 5 * time.Second, 3 * time.Second
	bySize := (time.Duration(m.code.size) * perMiB >> 20).Truncate(100 * time.Millisecond)
	return min(max(m.timeout, shortest), longest) + bySize
}

func formatBytes(n int64) string {
	switch {
	case n >= 1<<20 && n%(1<<20) == 0:
		return fmt.Sprintf("%dMiB", n>>20)
	case n >= 1<<10 && n%(1<<10) == 0:
		return fmt.Sprintf("%dKiB", n>>10)
	}
	return fmt.Sprintf("%d bytes", n)
}
