package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/wasmworker/wasmworker/internal/service"
)

// visible returns which workers a page that needs no token may name. A token shows what it owns.
// Without one, tenants' workers are shown only on this machine: not through a proxy, nor to a site
// whose name has been pointed at loopback.
func (s *Server) visible(r *http.Request) func(*service.Unit) bool {
	if c, err := s.authenticate(r.Context(), r); err == nil {
		return c.owns
	}
	peer, _, _ := net.SplitHostPort(r.RemoteAddr)
	proxied := r.Header.Get("X-Forwarded-For")+r.Header.Get("Forwarded")+r.Header.Get("X-Real-Ip")+r.Header.Get("Via") != ""
	local := isLoopback(peer) && isLoopback((&url.URL{Host: r.Host}).Hostname()) && !proxied
	return func(u *service.Unit) bool { return local || u.Settings.Tenant == "" }
}

type check struct {
	Name   string  `json:"name,omitempty"`
	Status string  `json:"status"`
	State  string  `json:"state,omitempty"` // of a worker that is not simply running
	Error  string  `json:"error,omitempty"`
	Checks []check `json:"checks,omitempty"`
}

// healthTimeout is how long the broker has to answer before the host counts as not ready.
const healthTimeout = 2 * time.Second

// serveReady fails for the broker, and for the operator's own workers. A worker that is paused or has
// no module is as someone wants it, and a tenant must not be able to take the host out of service.
func (s *Server) serveReady(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), healthTimeout)
	defer cancel()
	all, visible := check{Status: "ok"}, s.visible(r)
	hostProblem := s.service.Broker.Health(ctx)
	if hostProblem != nil {
		hostProblem = fmt.Errorf("broker: %w", hostProblem)
	} else if !s.service.Started() {
		hostProblem = errors.New("the host is starting or draining")
	}
	if hostProblem != nil {
		all.Status, all.Error = "failing", hostProblem.Error()
	}
	for _, u := range s.service.Units() {
		state, problem := u.Health()
		one := check{Name: "queue-worker:" + u.Settings.Queue, Status: "ok"}
		if problem = cmp.Or(hostProblem, problem); problem != nil {
			if one.Status, one.Error = "failing", problem.Error(); u.Settings.Tenant == "" {
				all.Status = "failing"
			}
		} else if state != service.StateRunning {
			one.State = state
		}
		if visible(u) {
			all.Checks = append(all.Checks, one)
		}
	}
	writeJSON(w, map[string]int{"ok": http.StatusOK, "failing": http.StatusServiceUnavailable}[all.Status], all)
}

func (s *Server) metrics() http.Handler {
	process := prometheus.NewRegistry()
	process.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scrapes := make(chan struct{}, 4)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case scrapes <- struct{}{}:
			defer func() { <-scrapes }()
		case <-r.Context().Done():
			return
		}
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
		workers, visible := prometheus.NewRegistry(), s.visible(r)
		for _, u := range slices.DeleteFunc(s.service.Units(), func(u *service.Unit) bool { return !visible(u) }) {
			workers.MustRegister(u)
		}
		promhttp.HandlerFor(prometheus.Gatherers{process, workers}, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	})
}
