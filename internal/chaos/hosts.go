package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/wasmworker/wasmworker/internal/testkit/program"
)

const config = `
drain_timeout: 1s
defaults:
  module: %q
  timeout: 10m
  max_deliveries: %d
  retry: {max: %d, delay: %s, backoff: fixed}
  env: {HOST: "${CHAOS_HOST}", RIG: %[5]q}
  allow: {http: [%[5]q]}
workers:
  plain: {output: outputs, dlq: dead}
  ordered: {output: outputs, dlq: dead, order_by: "header:session-id"}
  victim: {output: victim.outputs}
`

// A host is one place in which the binary runs, life after life.
type host struct {
	name string
	wire *wire
	*program.Host
}

func (r *round) writeConfig() error {
	text := fmt.Sprintf(config, r.module, maxDeliveries, maxRequeues, retryDelay, r.gate.URL)
	return os.WriteFile(filepath.Join(r.dir, "wasmworker.yaml"), []byte(text), 0o600)
}

// command returns the binary as it runs for a host, or for a user, with the broker at urls.
func (r *round) command(name string, urls []string) program.Program {
	p := program.Program{Binary: r.binary, Dir: r.dir, Env: []string{"CHAOS_HOST=" + name, "WASMWORKER_DATA_DIR=" + r.site.dataDir}}
	if len(urls) > 0 {
		p.Env = append(p.Env, "WASMWORKER_BROKER__URL="+strings.Join(urls, ","))
	}
	return p
}

// start returns once the workers of each host run.
func (r *round) start(ctx context.Context, hosts ...*host) (err error) {
	ctx, cancel := context.WithTimeout(ctx, r.patience)
	defer cancel()
	for _, h := range hosts {
		if h.Host, err = r.command(h.name, h.wire.urls).Start(ctx); err == nil {
			for _, name := range []string{plain, ordered, victim} {
				_, failure := h.Await(ctx, "worker started", name)
				err = cmp.Or(err, failure)
			}
		}
		if err != nil {
			return fmt.Errorf("host %s did not start: %w", h.name, err)
		}
	}
	return nil
}

// stop signals a host, waits for its end, and keeps its log.
func (r *round) stop(h *host, signal os.Signal) error {
	if h.Host == nil {
		return nil
	}
	process := h.Host
	defer time.AfterFunc(r.patience, func() { _ = process.Signal(syscall.SIGQUIT) }).Stop()
	err := h.alive()
	result := h.Stop(signal)
	h.Host = nil
	if log, err := os.OpenFile(filepath.Join(r.dir, h.name+".log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600); err == nil {
		fmt.Fprintf(log, "%s\n%s: status %d\n", result.Stderr, signal, result.Status)
		log.Close()
	}
	if err == nil && signal == syscall.SIGTERM && result.Status != 0 {
		err = fmt.Errorf("the drain of host %s ended with status %d", h.name, result.Status)
	}
	return err
}

func (r *round) restart(ctx context.Context, signal os.Signal, hosts ...*host) error {
	for _, h := range hosts {
		if err := r.stop(h, signal); err != nil {
			return err
		}
	}
	return r.start(ctx, hosts...)
}

func (h *host) alive() error {
	select {
	case <-h.Ended():
		log := h.Log()
		return fmt.Errorf("host %s ended by itself: %s", h.name, log[strings.LastIndexByte(log, '\n')+1:])
	default:
		return nil
	}
}

// answers returns nil if each host answers a page with a status.
func answers(ctx context.Context, path string, want int, hosts []*host) error {
	for _, h := range hosts {
		if status, page, err := h.Get(ctx, path); err != nil {
			return fmt.Errorf("host %s: %w", h.name, err)
		} else if status != want {
			return fmt.Errorf("%s of host %s answers %d: %s", path, h.name, status, strings.TrimSpace(page))
		}
	}
	return nil
}

// outage checks that hosts which cannot publish come to say so, and go on saying so for a while.
func (r *round) outage(ctx context.Context, length time.Duration, hosts ...*host) error {
	unready := func(ctx context.Context) error { return answers(ctx, "/readyz", http.StatusServiceUnavailable, hosts) }
	if err := r.await(ctx, "/readyz to admit the fault", unready); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, length+r.patience)
	defer cancel()
	for end := time.Now().Add(length); time.Now().Before(end); pause(ctx, 4*tick) {
		if err := unready(ctx); err != nil {
			return fmt.Errorf("while the fault lasts: %w", err)
		}
	}
	return answers(ctx, "/healthz", http.StatusOK, hosts)
}

// recovered checks that each host comes to say that it is ready, and that this is so: it runs a message.
func (r *round) recovered(ctx context.Context, hosts ...*host) error {
	err := r.await(ctx, "the hosts to be ready", func(ctx context.Context) error { return answers(ctx, "/readyz", http.StatusOK, hosts) })
	if err != nil {
		return err
	}
	since := time.Now()
	return r.await(ctx, "each ready host to run a message", func(ctx context.Context) error {
		idle := slices.IndexFunc(hosts, func(h *host) bool { return !r.ranSince(h.name, since) })
		if idle < 0 {
			return nil
		}
		return errors.Join(fmt.Errorf("host %s has not", hosts[idle].name), r.send(ctx, r.client, 0, copies(10, message{queue: plain})))
	})
}
