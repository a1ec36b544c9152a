package admin

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/service"
)

// A Client runs operations: on a host, or as the operator on a service in this process.
type Client struct {
	local       *service.Service
	base, token string
	http        *http.Client
}

// Local returns a client of a service in this process.
func Local(s *service.Service) *Client { return &Client{local: s} }

// Remote returns a client of the host at base or, with "", of the one that runs the config. Without a
// token it takes the config's, but sends the one from data_dir to no other machine.
func Remote(c *config.Config, base, token string) (*Client, error) {
	own := base == ""
	if own {
		noted, _ := os.ReadFile(addressFile(c)) // or else no host has started here
		base = cmp.Or(string(noted), baseURL(c, c.HTTP.Listen))
	} else if !strings.Contains(base, "://") {
		base = "http://" + base
	}
	address, err := url.Parse(base)
	if err != nil || config.Origin(base) == "" {
		return nil, service.BadInput("--host: not an address like https://HOST:PORT")
	}
	if token = cmp.Or(token, c.HTTP.Token); token == "" && (own || isLoopback(address.Hostname())) {
		token, _ = readToken(c) // without it the host says what is missing
	}
	roots, err := config.LoadRoots(cmp.Or(c.HTTP.TLS.CA, c.HTTP.TLS.Cert))
	if err != nil {
		return nil, service.BadInput("http.tls: %w", err)
	}
	return &Client{base: strings.TrimRight(base, "/"), token: strings.TrimSpace(token), http: &http.Client{Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, TLSHandshakeTimeout: 10 * time.Second,
	}}}, nil
}

// Close frees the client, and the service that it was given.
func (c *Client) Close() {
	if c.local != nil {
		c.local.Close()
	} else {
		c.http.CloseIdleConnections()
	}
}

// Call runs an operation and returns its last result.
func (op *Operation[In, Out]) Call(ctx context.Context, c *Client, in In) (last Out, err error) {
	err = op.Each(ctx, c, in, func(out Out) error {
		last = out
		return nil
	})
	return last, err
}

// Each runs an operation and gives visit each result as it comes.
func (op *Operation[In, Out]) Each(ctx context.Context, c *Client, in In, visit func(Out) error) error {
	if c.local != nil {
		return op.run(&call{Context: ctx, service: c.local, who: operator, flush: func() {}}, in, visit)
	}
	body, err := c.send(ctx, &op.route, &in)
	if err != nil {
		return err
	}
	defer body.Close()
	for lines := json.NewDecoder(body); ; {
		var line json.RawMessage
		var out Out
		switch err := lines.Decode(&line); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("the answer of %s broke off: %w", c.base, cmp.Or(ctx.Err(), err))
		case bytes.HasPrefix(line, []byte(`{"`+streamError+`"`)):
			var failure map[string]*Error
			return cmp.Or[error](json.Unmarshal(line, &failure), failure[streamError])
		}
		decoder := json.NewDecoder(bytes.NewReader(line))
		decoder.UseNumber() // a header may hold 64 bits
		if err := decoder.Decode(&out); err != nil {
			return err
		}
		if err := visit(out); err != nil {
			return err
		}
	}
}

func (c *Client) send(ctx context.Context, r *route, in any) (io.ReadCloser, error) {
	request, err := r.encode(ctx, c.base, in)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	response, err := c.http.Do(request)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		if dialing, ok := errors.AsType[*net.OpError](err); ok && dialing.Op == "dial" {
			return nil, fmt.Errorf("no host answers at %s (%w); start one with `wasmworker run`, or name it with --host", c.base, dialing.Err)
		}
		return nil, fmt.Errorf("%s: %w", c.base, wrapped.Err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	var failure Error
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&failure) != nil || failure.Message == "" {
		return nil, fmt.Errorf("%s answered %s; is it a wasmworker host, and is the scheme right?", c.base, response.Status)
	}
	return nil, &failure
}
