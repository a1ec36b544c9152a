package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"
)

const (
	// writeTimeout is how long a client may leave an answer unread.
	writeTimeout = time.Minute
	// tenantRequests is how many requests a tenant may have under way on one host.
	tenantRequests = 32
)

// serve runs one operation for a request.
func (s *Server) serve(r *route, w http.ResponseWriter, request *http.Request) {
	ctx, cancel := context.WithCancelCause(request.Context())
	defer cancel(nil)
	out := &answer{w: w, control: http.NewResponseController(w), mediaType: r.answerType()}
	c, err := s.authenticate(ctx, request)
	switch {
	case err != nil:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case c.tenant != nil && r.operator:
		err = &Error{Status: http.StatusForbidden, Message: "only the operator's token may do this"}
	case c.tenant != nil && !s.busy.enter(c.tenant.Name):
		err = &Error{Status: http.StatusTooManyRequests, Message: "the tenant has too many requests under way; wait for some to end"}
	default:
		if c.tenant != nil {
			defer s.busy.leave(c.tenant.Name)
			defer s.watchToken(request, out, cancel)()
		}
		c.flush = out.flush
		if err = r.serve(c, request, out.emit); err != nil {
			err = cmp.Or(context.Cause(ctx), err)
		}
	}
	if c != nil && r.method != http.MethodGet {
		s.audit(r, c, request, err)
	}
	out.finish(err)
}

// watchToken ends a long request, such as a log that is followed, when its token is revoked.
func (s *Server) watchToken(request *http.Request, out *answer, cancel context.CancelCauseFunc) (stop func()) {
	stopping := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		for ticks := time.Tick(500 * time.Millisecond); ; {
			select {
			case <-stopping:
				return
			case <-ticks:
			}
			if _, err := s.authenticate(request.Context(), request); err != nil {
				cancel(err)
				_ = out.control.SetReadDeadline(time.Now()) // for an upload that has stalled
				return
			}
		}
	})
	return func() {
		close(stopping)
		watching.Wait()
	}
}

// audit logs who changed what.
func (s *Server) audit(r *route, c *call, request *http.Request, err error) {
	attrs := []any{"by", c.who, "from", request.RemoteAddr, "operation", r.id}
	for _, name := range r.pathFields() {
		attrs = append(attrs, name, fmt.Sprintf("%.200s", request.PathValue(name)))
	}
	for _, noted := range c.noted {
		if text, ok := noted.(string); ok {
			noted = fmt.Sprintf("%.1000s", text)
		}
		attrs = append(attrs, noted)
	}
	log := s.service.Log
	if err != nil {
		if attrs = append(attrs, "error", fmt.Sprintf("%.500s", err)); c.tenant != nil {
			log = c.tenant.Log(log) // it changed nothing, and can be repeated at no cost
		}
	}
	level := slog.LevelInfo
	if r.upload == messageType { // traffic, not a change
		level = slog.LevelDebug
	}
	log.Log(c, level, "admin", attrs...)
}

// An answer writes an operation's results.
type answer struct {
	w         http.ResponseWriter
	control   *http.ResponseController
	mediaType string
	begun     bool
}

func (a *answer) begin() {
	_ = a.control.SetWriteDeadline(time.Now().Add(writeTimeout)) // fails only on a connection that is gone
	if !a.begun {
		a.begun = true
		a.w.Header().Set("Content-Type", a.mediaType)
	}
}

func (a *answer) emit(result any) error {
	a.begin()
	return json.NewEncoder(a.w).Encode(result)
}

func (a *answer) flush() {
	a.begin()
	_ = a.control.Flush() // the request's context tells of a client that has gone
}

func (a *answer) finish(err error) {
	switch {
	case err == nil:
		a.begin()
	case a.begun:
		_ = a.emit(map[string]*Error{streamError: AsError(err)})
	default:
		writeJSON(a.w, AsError(err).Status, AsError(err))
	}
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
}

// busy counts each tenant's requests.
type busy struct {
	mu     sync.Mutex
	counts map[string]int
}

func (b *busy) enter(tenant string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.counts == nil {
		b.counts = map[string]int{}
	}
	if b.counts[tenant] >= tenantRequests {
		return false
	}
	b.counts[tenant]++
	return true
}

func (b *busy) leave(tenant string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.counts[tenant]--; b.counts[tenant] == 0 {
		delete(b.counts, tenant)
	}
}
