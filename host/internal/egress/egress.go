// Package egress makes a handler's HTTP requests, to the origins that it is allowed and no others.
//
// The origin is checked for each request and each redirect. A name is resolved once, here, and the
// address that was checked is the one that is dialled. Proxies named in the environment are not used,
// since they would hide that address.
package egress

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/wasmworker/wasmworker/abi"
)

// The limits of a response.
const (
	MaxBody      = 16 << 20
	maxHeaders   = 64 << 10
	maxRedirects = 10
)

const (
	maxIdle     = 512
	idleTimeout = 90 * time.Second
	// A connection that is being made outlives the request that wanted it, so it has limits of its own.
	connectTimeout = 10 * time.Second
)

// The kinds of error, beside [DeniedError] and a failure of the other side.
var (
	ErrInvalid  = errors.New("invalid request")
	ErrTooLarge = fmt.Errorf("the response's body is longer than %d MiB", MaxBody>>20)
)

// Network is how a Client reaches the world.
type Network struct {
	Resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
}

// System returns the real network.
func System() Network {
	return Network{net.DefaultResolver.LookupNetIP, new(net.Dialer).DialContext}
}

// Client makes requests, and keeps connections for the next. It is safe for concurrent use.
type Client struct {
	policy    Policy
	network   Network
	client    http.Client
	transport *http.Transport
}

// New returns a client. With nil roots it trusts the system's.
func New(policy Policy, roots *x509.CertPool, network Network) *Client {
	c := &Client{policy: policy, network: network}
	c.transport = &http.Transport{
		DialContext:            c.dial,
		TLSClientConfig:        &tls.Config{RootCAs: roots},
		TLSHandshakeTimeout:    connectTimeout,
		ForceAttemptHTTP2:      true,
		MaxIdleConns:           maxIdle,
		MaxIdleConnsPerHost:    maxIdle,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxHeaders,
	}
	c.client.Transport = c.transport
	c.client.CheckRedirect = func(next *http.Request, earlier []*http.Request) error {
		if len(earlier) > maxRedirects {
			return fmt.Errorf("more than %d redirects", maxRedirects)
		}
		next.Header.Del("Referer") // It would show the next origin the query, which may hold a key.
		return c.policy.check(next)
	}
	return c
}

// Close closes the connections that are not in use.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Wrap puts something around each request that passes the guards. It comes before any request.
func (c *Client) Wrap(wrap func(http.RoundTripper) http.RoundTripper) {
	c.client.Transport = wrap(c.transport)
}

// RoundTrip makes one request under the guards, for a caller that follows redirects itself.
func (c *Client) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	if err := c.policy.check(request); err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	return c.transport.RoundTrip(request)
}

// Response is a whole response.
type Response struct {
	Status  int
	Headers []abi.Field // in lower case, sorted by name
	Body    []byte
}

// Do makes the request that a field list of the ABI describes. It may read body after it has returned.
func (c *Client) Do(ctx context.Context, fields []abi.Field, body []byte) (Response, error) {
	request, err := newRequest(ctx, fields, body)
	if err != nil {
		return Response{}, fmt.Errorf("%w: %w", ErrInvalid, withoutURL(err))
	}
	if err := c.policy.check(request); err != nil {
		return Response{}, err
	}
	answer, err := c.client.Do(request)
	if err != nil {
		return Response{}, withoutURL(err)
	}
	defer answer.Body.Close()
	if answer.ContentLength > MaxBody && request.Method != http.MethodHead {
		return Response{}, ErrTooLarge
	}
	response := Response{Status: answer.StatusCode}
	// After "101 Switching Protocols" the body is the connection itself, which no deadline ends.
	if answer.StatusCode != http.StatusSwitchingProtocols {
		if response.Body, err = io.ReadAll(io.LimitReader(answer.Body, MaxBody+1)); err != nil {
			return Response{}, fmt.Errorf("reading the response: %w", err)
		}
	}
	if len(response.Body) > MaxBody {
		return Response{}, ErrTooLarge
	}
	for _, name := range slices.Sorted(maps.Keys(answer.Header)) {
		for _, value := range answer.Header[name] {
			response.Headers = append(response.Headers, abi.Field{Name: strings.ToLower(name), Value: value})
		}
	}
	return response, nil
}

// withoutURL keeps a URL, and any key in it, out of an error.
func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}

// connectionHeaders are the host's to set. Host would reach another site behind the same address.
var connectionHeaders = []string{
	"Host", "Connection", "Content-Length", "Keep-Alive", "Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
}

func newRequest(ctx context.Context, fields []abi.Field, body []byte) (*http.Request, error) {
	var method, target string
	header := http.Header{}
	for _, f := range fields {
		switch {
		case f.Name == abi.FieldMethod:
			method = f.Value
		case f.Name == abi.FieldURL:
			target = f.Value
		case !isToken(f.Name):
			return nil, fmt.Errorf("%.64q is neither an argument nor the name of a header", f.Name)
		case strings.ContainsFunc(f.Value, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }):
			return nil, fmt.Errorf("the header %.64s has a control character", f.Name)
		case !slices.Contains(connectionHeaders, http.CanonicalHeaderKey(f.Name)):
			header.Add(f.Name, f.Value)
		}
	}
	if strings.EqualFold(method, http.MethodConnect) {
		return nil, errors.New("the method CONNECT is not supported")
	}
	request, err := http.NewRequestWithContext(ctx, method, target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	return request, nil
}

func isToken(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
	})
}

func (c *Client) dial(ctx context.Context, _, target string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	host, port, err := net.SplitHostPort(target)
	if err != nil {
		return nil, err
	}
	port = strings.TrimLeft(port, "0")
	literal, err := netip.ParseAddr(host)
	addresses := []netip.Addr{literal}
	if err != nil {
		if addresses, err = c.network.Resolve(ctx, "ip", host); err != nil {
			return nil, err
		}
	}
	var denied, failed error
	for i, address := range addresses {
		address = address.Unmap()
		if err := c.policy.checkAddress(host, port, address); err != nil {
			denied = err
			continue
		}
		// An address that does not answer must leave time for the others.
		deadline, _ := ctx.Deadline()
		attempt, cancel := context.WithTimeout(ctx, time.Until(deadline)/time.Duration(min(len(addresses)-i, 4)))
		conn, err := c.network.Dial(attempt, "tcp", net.JoinHostPort(address.String(), port))
		cancel()
		if err == nil {
			return conn, nil
		}
		failed = err
	}
	return nil, cmp.Or(failed, denied, fmt.Errorf("%s has no address", host))
}
