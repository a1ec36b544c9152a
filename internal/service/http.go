package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Listen serves /healthz, /readyz and /metrics at http.listen until Close.
func (s *Service) Listen(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.config.HTTP.Listen)
	if err != nil {
		return fmt.Errorf("http.listen: %w; choose another address with --listen, such as 127.0.0.1:0 for any free port", cmp.Or(errors.Unwrap(err), err))
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, check{Status: "ok"})
	})
	mux.HandleFunc("GET /readyz", s.serveReady)
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.metrics, promhttp.HandlerOpts{MaxRequestsInFlight: 8}))
	server := &http.Server{
		Handler: mux, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	served := make(chan struct{})
	go func() {
		defer close(served)
		_ = server.Serve(listener) // it ends only by Close
	}()
	s.closers = append(s.closers, func() {
		_ = server.Close()
		<-served
	})
	s.log.Info("listening", "address", "http://"+listener.Addr().String())
	return nil
}

type check struct {
	Name   string  `json:"name,omitempty"`
	Status string  `json:"status"`
	Error  string  `json:"error,omitempty"`
	Checks []check `json:"checks,omitempty"`
}

// healthTimeout is how long the broker has to answer before the host counts as not ready.
const healthTimeout = 2 * time.Second

func (s *Service) serveReady(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), healthTimeout)
	defer cancel()
	brokerProblem := s.Broker.Health(ctx)
	if brokerProblem != nil {
		brokerProblem = fmt.Errorf("broker: %w", brokerProblem)
	}
	status, all := http.StatusOK, check{Status: "ok"}
	for _, worker := range s.Workers {
		one := check{Name: "queue-worker:" + worker.Queue, Status: "ok"}
		if problem := cmp.Or(brokerProblem, worker.Health()); problem != nil {
			one.Status, one.Error = "failing", problem.Error()
			status, all.Status = http.StatusServiceUnavailable, "failing"
		}
		all.Checks = append(all.Checks, one)
	}
	writeJSON(w, status, all)
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
}
