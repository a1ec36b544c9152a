package service

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/worker"
)

// MaxHeaders bounds the headers of a tenant's message, by abi.FieldsSize. Unlike a body, they stay in
// memory while the message waits.
const MaxHeaders = 8 << 10

// Admit counts messages that arrive after a delay towards the tenant's backlog, or refuses them.
func (t *Tenant) Admit(ctx context.Context, n int, delay time.Duration) error {
	return t.backlog.Admit(ctx, n, delay, t.Limits.Backlog)
}

// Copies returns the most messages that one publication to an exchange of the tenant's can become.
// With "" it is to a queue.
func (t *Tenant) Copies(exchange string) int {
	queues := map[string]bool{}
	for _, binding := range t.record.Bindings {
		if binding[0] == exchange {
			queues[binding[1]] = true
		}
	}
	return max(len(queues), 1)
}

// tenantTransport makes the host's own requests for a tenant, under the tenant's present allow.http.
type tenantTransport struct {
	service *Service
	tenant  *Tenant
}

func (t tenantTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	return cmp.Or(t.service.Tenant(t.tenant.Name), t.tenant).client.Transport.RoundTrip(request)
}

// ReasonBacklog is the failure of a message whose handler publishes while its tenant's backlog is full.
const ReasonBacklog = "BacklogLimit"

// confined keeps what a tenant's handler publishes in the tenant's name space and within its limits.
type confined struct {
	unit   *Unit
	tenant *Tenant // as it was when the unit was made
	next   worker.Handler
}

func (c confined) Handle(ctx context.Context, m *abi.Message) (abi.Result, error) {
	result, err := c.next.Handle(ctx, m)
	if err != nil || result.Verdict != abi.Ack || len(result.Published) == 0 {
		return result, err
	}
	failed := func(verdict abi.Verdict, reason, description string) (abi.Result, error) {
		return abi.Result{Verdict: verdict, Reason: reason, Description: description, Module: result.Module, CPU: result.CPU}, ctx.Err()
	}
	t := cmp.Or(c.unit.service.Tenant(c.tenant.Name), c.tenant)
	var more int
	var delay time.Duration
	for i := range result.Published {
		p := &result.Published[i]
		if abi.FieldsSize(p.Headers) > MaxHeaders {
			return failed(abi.Crash, abi.ReasonOutputLimit, fmt.Sprintf("it published more than %s of headers in one message", config.Size(MaxHeaders)))
		}
		more, delay = more+t.Copies(p.Exchange), max(delay, p.Delay)
		if prefix := config.TenantPrefix(c.unit.space); c.unit.Submitted && p.Queue != "" {
			p.Queue, p.Exchange = prefix+p.Queue, ""
		} else if c.unit.Submitted {
			p.Exchange = prefix + p.Exchange
		}
	}
	if c.unit.Settings.Output != "" && len(result.Output) > 0 {
		more++
	}
	// One message may take the place of this one, or a full backlog could never be worked off. A
	// delayed one may not, since no count of a queue sees it.
	if delay == 0 {
		more--
	}
	if more > 0 {
		if err := t.Admit(ctx, more, delay); err != nil {
			return failed(abi.Retry, ReasonBacklog, err.Error())
		}
	}
	return result, nil
}
