package admin

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"sync"
	"time"

	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/console"
	"github.com/wasmworker/wasmworker/internal/service"
)

// Server answers at http.listen.
type Server struct {
	URL   string
	Token string // the operator's

	service  *service.Service
	server   *http.Server
	requests sync.WaitGroup
	busy     busy
}

// Listen starts a server, which must be closed before its service.
func Listen(ctx context.Context, of *service.Service) (_ *Server, err error) {
	c := of.Config()
	s := &Server{service: of}
	if s.Token, err = operatorToken(c); err != nil {
		s.Token = rand.Text()
		of.Log.Warn("nobody can use the API, since its token cannot be kept; set http.token", "error", err)
	}
	secure, err := c.HTTP.TLS.Load()
	if err != nil {
		return nil, service.BadInput("http.tls.%w", err)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.HTTP.Listen)
	if err != nil {
		return nil, fmt.Errorf("http.listen: %s: %w; choose another address with --listen, such as 127.0.0.1:0 for any free port", c.HTTP.Listen, cmp.Or(errors.Unwrap(err), err))
	}
	if c.HTTP.TLS.Cert != "" {
		listener = tls.NewListener(listener, secure)
	} else if name, _, _ := net.SplitHostPort(c.HTTP.Listen); !isLoopback(name) {
		of.Log.Warn("http.listen reaches beyond this machine without http.tls, so tokens travel in the clear")
	}
	s.URL = baseURL(c, listener.Addr().String())
	s.server = &http.Server{
		Handler: s.handler(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 256 << 10,
		ErrorLog: slog.NewLogLogger(of.Log.Handler(), slog.LevelDebug),
	}
	s.requests.Go(func() { _ = s.server.Serve(listener) }) // it ends only by Close
	_ = os.WriteFile(addressFile(c), []byte(s.URL), 0o600) // without it, commands go by http.listen
	of.Log.Info("listening", "address", s.URL)
	return s, nil
}

// Close breaks off the requests that are under way.
func (s *Server) Close() {
	_ = s.server.Close()
	s.requests.Wait()
	if noted, _ := os.ReadFile(addressFile(s.service.Config())); string(noted) == s.URL {
		_ = os.Remove(addressFile(s.service.Config()))
	}
}

// baseURL returns how this machine reaches a server that listens at an address.
func baseURL(c *config.Config, address string) string {
	name, port, _ := net.SplitHostPort(address)
	if ip, err := netip.ParseAddr(name); name == "" || err == nil && ip.IsUnspecified() {
		name = "127.0.0.1"
	}
	if c.HTTP.TLS.Cert != "" {
		return "https://" + net.JoinHostPort(name, port)
	}
	return "http://" + net.JoinHostPort(name, port)
}

func isLoopback(name string) bool {
	ip, err := netip.ParseAddr(name)
	return name == "localhost" || err == nil && ip.Unmap().IsLoopback()
}

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, check{Status: "ok"}) })
	mux.HandleFunc("GET /readyz", s.serveReady)
	mux.Handle("GET /metrics", s.metrics())
	mux.HandleFunc("GET "+apiPrefix+"/openapi.json", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, OpenAPI()) })
	for _, r := range routes {
		mux.HandleFunc(r.method+" "+apiPrefix+r.path, func(w http.ResponseWriter, request *http.Request) { s.serve(r, w, request) })
	}
	mux.HandleFunc("/api/", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusNotFound, Error{Status: http.StatusNotFound, Input: true, Message: "this host has no such operation; " + apiPrefix + "/openapi.json lists them"})
	})
	mux.Handle("/", console.Handler())
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		defer s.requests.Done()
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}
