package natslink

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// Remote returns a Dialer for the servers at urls. No error of either holds a password or a token.
func Remote(urls []string, config *tls.Config, log *slog.Logger) (Dialer, error) {
	if len(urls) == 0 {
		return nil, errors.New("no NATS server is named; give a URL such as nats://localhost:4222")
	}
	hosts := make([]string, len(urls))
	for i, raw := range urls {
		// A password with an unescaped / ? or # passes for a host and a path, so those are not shown either.
		u, err := url.Parse(raw)
		if err != nil || u.Scheme != "nats" && u.Scheme != "tls" || u.Hostname() == "" ||
			strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "" {
			return nil, errors.New("a NATS URL is not valid; write nats://[USER:PASSWORD@]HOST[:PORT] or tls://…, " +
				"and percent-encode the password")
		}
		hosts[i] = u.Host
	}
	return func(ctx context.Context) (*Conn, error) {
		options := nats.GetDefaultOptions()
		options.Servers, options.TLSConfig, options.Secure = urls, config, config != nil
		dialer := &dialer{ctx: ctx}
		options.CustomDialer, options.SkipHostLookup = dialer, true
		c, err := Connect(options, log)
		if errors.Is(err, nats.ErrNoServers) && dialer.failure != nil {
			err = dialer.failure
		}
		if err == nil {
			if err = c.check(ctx); err != nil {
				c.Close()
			}
		}
		if err != nil {
			return nil, fmt.Errorf("NATS at %s: %w; %s", strings.Join(hosts, ", "), err, remedy(err))
		}
		return c, nil
	}, nil
}

// dialer keeps the cause of a failure, which the client library replaces with "no servers available".
type dialer struct {
	ctx     context.Context
	failure error
}

func (d *dialer) Dial(network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 3 * time.Second}).DialContext(d.ctx, network, address)
	if err != nil {
		d.failure = err
	}
	return conn, err
}

var (
	errOld         = errors.New("the server has no message schedules")
	errNoJetStream = errors.New("JetStream is not available")
)

func (c *Conn) check(ctx context.Context) error {
	var major, minor int
	if _, err := fmt.Sscanf(c.ConnectedServerVersion(), "%d.%d", &major, &minor); err != nil || major == 2 && minor < 12 {
		return fmt.Errorf("%w (version %s)", errOld, c.ConnectedServerVersion())
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	err := c.API(ctx, "INFO", nil, nil)
	switch {
	case errors.Is(err, ErrNobody):
		return errNoJetStream
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%w: %w", errNoJetStream, c.silence())
	case Code(err) != 0:
		return fmt.Errorf("%w: %w", errNoJetStream, err)
	}
	return err
}

func remedy(err error) string {
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	_, unknown := errors.AsType[x509.UnknownAuthorityError](err)
	switch {
	case errors.Is(err, errOld):
		return "upgrade it to 2.12 or later"
	case errors.Is(err, nats.ErrPermissionViolation):
		return "let the user publish to $JS.> and wasmworker.>, and subscribe to _INBOX.> and wasmworker.>"
	case Code(err) == CodeNoLeader:
		return "the cluster has no leader yet; start its other servers, or try again in a moment"
	case errors.Is(err, errNoJetStream):
		return "start nats-server with --jetstream, and enable it for the account"
	case errors.Is(err, nats.ErrAuthorization):
		return "check the user and password, or the token, in the URL"
	case errors.Is(err, nats.ErrSecureConnWanted):
		return "the server has no TLS, so use nats:// and no tls settings"
	case unverified || unknown:
		return "give the server's certificate authority as tls.ca, and use a host name that its certificate has"
	case errors.Is(err, nats.ErrTLS) || strings.Contains(err.Error(), "tls:"):
		return "check tls.cert and tls.key"
	}
	return "check the address, and that the server is running"
}

func clientName() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("wasmworker %s %d", host, os.Getpid())
}
