package rabbitmq

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/wasmworker/wasmworker/broker"
)

// management is a client of the HTTP API.
type management struct {
	base           string // without credentials
	vhost          string // escaped
	user, password string
	client         *http.Client
}

func newManagement(raw string, node endpoint, config *tls.Config) (*management, error) {
	u, err := parseURL(raw)
	if err == nil && u.Scheme != "http" && u.Scheme != "https" {
		err = errors.New("not an http:// or https:// address")
	}
	if err != nil {
		return nil, fmt.Errorf("broker.management_url: %w", err)
	}
	m := &management{
		base:  u.Scheme + "://" + u.Host + strings.TrimSuffix(strings.TrimSuffix(u.EscapedPath(), "/"), "/api"),
		vhost: url.PathEscape(node.vhost), user: node.user, password: node.password,
		client: &http.Client{Transport: &http.Transport{TLSClientConfig: config.Clone(), IdleConnTimeout: time.Minute}},
	}
	if u.User != nil {
		m.user = u.User.Username()
		m.password, _ = u.User.Password()
	}
	return m, nil
}

func (m *management) get(ctx context.Context, timeout time.Duration, path string, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, m.base+"/api/"+path, nil)
	if err != nil {
		return err
	}
	request.SetBasicAuth(m.user, m.password)
	response, err := m.client.Do(request)
	if err != nil {
		return fmt.Errorf("cannot reach the management API at %s: %w; check broker.management_url", m.base, errors.Unwrap(err))
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		if err = json.NewDecoder(response.Body).Decode(answer); err == nil {
			return nil
		}
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf("the management API at %s refused %q; check the password, and give the user the tag monitoring", m.base, m.user)
	default:
		err = errors.New(response.Status)
	}
	return fmt.Errorf("the management API at %s answered: %w; check broker.management_url", m.base, err)
}

// managedQueue has its counts and its policy only once the queue has first reported them.
type managedQueue struct {
	Name, Type, State string
	Exclusive         bool
	Consumers         int
	Ready             int            `json:"messages_ready"`
	Unacknowledged    *int           `json:"messages_unacknowledged"`
	Arguments         map[string]any `json:"arguments"`
	Policy            any            `json:"effective_policy_definition"` // a table, or an empty list
}

func (m *management) queue(ctx context.Context, name string) (q managedQueue, err error) {
	err = m.get(ctx, 2*time.Second, "queues/"+m.vhost+"/"+url.PathEscape(name), &q)
	return q, err
}

func (m *management) queues(ctx context.Context) (all []managedQueue, err error) {
	const columns = "name,type,state,exclusive,consumers,messages_ready,messages_unacknowledged,arguments"
	err = m.get(ctx, time.Minute, "queues/"+m.vhost+"?columns="+columns, &all)
	return all, err
}

func (q managedQueue) describe(info *broker.QueueInfo) {
	info.Type, info.State = cmp.Or(q.Type, info.Type), cmp.Or(q.State, info.State)
	if q.Unacknowledged != nil {
		info.Unacknowledged = *q.Unacknowledged
	}
	if top, _ := q.Arguments["x-max-priority"].(float64); info.Type != quorum {
		info.Priorities = int(top) + 1
	}
}

// applyLimit sets the delivery limit to the lower of the argument's and the policy's.
func (q managedQueue) applyLimit(f *facts) {
	policy, _ := q.Policy.(map[string]any)
	lowest, set := float64(noDeliveryLimit), false
	for _, value := range []any{q.Arguments["x-delivery-limit"], policy["delivery-limit"]} {
		if limit, ok := value.(float64); ok && limit >= 0 {
			lowest, set = min(lowest, limit), true
		}
	}
	if set {
		f.limit = int(lowest)
	}
	f.kind, f.certain = cmp.Or(f.kind, q.Type), q.Policy != nil
}

func (m *management) connections(ctx context.Context) ([]broker.ConnectionInfo, error) {
	var all []struct {
		Name, User, State string
		Label             string `json:"user_provided_name"`
		Host              string `json:"peer_host"`
		Port              any    `json:"peer_port"` // a word for a client inside the broker
		Since             int64  `json:"connected_at"`
	}
	if err := m.get(ctx, time.Minute, "vhosts/"+m.vhost+"/connections", &all); err != nil {
		return nil, err
	}
	infos := make([]broker.ConnectionInfo, len(all))
	for i, c := range all {
		infos[i] = broker.ConnectionInfo{Name: cmp.Or(c.Label, c.Name), User: c.User, Address: c.Host, State: c.State, Since: time.UnixMilli(c.Since)}
		if port, ok := c.Port.(float64); ok {
			infos[i].Address = net.JoinHostPort(c.Host, strconv.Itoa(int(port)))
		}
	}
	return infos, nil
}
