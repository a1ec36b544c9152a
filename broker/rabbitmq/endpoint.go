package rabbitmq

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// dialTimeout outlasts the three seconds for which RabbitMQ sits on a failed login.
	dialTimeout = 6 * time.Second
	// heartbeat makes us give up on a silent connection after 9 s, and the broker after 12 s or more.
	heartbeat = 6 * time.Second
	// usualFrameSize is RabbitMQ's default, and is kept to where the broker sets no limit.
	usualFrameSize = 128 << 10
)

// endpoint is one node and the way to log in to it.
type endpoint struct {
	addr, vhost    string
	user, password string
	external       bool        // the client certificate is the login
	tls            *tls.Config // nil for amqp://
	heartbeat      time.Duration
}

func parseEndpoints(urls []string, config *tls.Config) ([]endpoint, error) {
	if len(urls) == 0 {
		return nil, errors.New("broker.url: no address; write amqp://USER:PASSWORD@HOST:5672/VHOST")
	}
	nodes := make([]endpoint, len(urls))
	for i, raw := range urls {
		var err error
		if nodes[i], err = parseEndpoint(raw, config); err != nil {
			return nil, fmt.Errorf("broker.url: %w", err)
		}
		if nodes[i].vhost != nodes[0].vhost {
			return nil, fmt.Errorf("broker.url: the nodes name different virtual hosts, %q and %q", nodes[0].vhost, nodes[i].vhost)
		}
	}
	return nodes, nil
}

// parseURL never quotes its input, since a mistyped address can have its password anywhere.
func parseURL(raw string) (*url.URL, error) {
	u, err := url.Parse(raw)
	if err != nil || u.Hostname() == "" || strings.Contains(u.EscapedPath()+u.RawQuery+u.EscapedFragment(), "@") {
		return nil, errors.New("not an address like SCHEME://USER:PASSWORD@HOST:PORT/PATH; percent-encode any of / ? # @ % and spaces in its parts")
	}
	return u, nil
}

func parseEndpoint(raw string, config *tls.Config) (endpoint, error) {
	u, err := parseURL(raw)
	if err != nil {
		return endpoint{}, err
	}
	uri, err := amqp.ParseURI(raw)
	if err != nil {
		return endpoint{}, errors.New("not an amqp:// or amqps:// address with valid parameters")
	}
	e := endpoint{
		addr: net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port)), vhost: uri.Vhost,
		user: uri.Username, password: uri.Password, heartbeat: heartbeat,
	}
	if seconds, _ := strconv.Atoi(u.Query().Get("heartbeat")); seconds > 0 {
		e.heartbeat = time.Duration(seconds) * time.Second
	}
	if uri.CACertFile+uri.CertFile+uri.KeyFile != "" {
		return endpoint{}, errors.New("certificate files do not belong in the address; set broker.tls.ca, cert and key")
	}
	e.tls = cmp.Or(config, &tls.Config{}).Clone()
	hasCertificate := len(e.tls.Certificates) > 0 || e.tls.GetClientCertificate != nil
	if uri.Scheme == "amqp" {
		if hasCertificate || e.tls.RootCAs != nil {
			return endpoint{}, errors.New("broker.tls is set, but amqp:// is not encrypted; write amqps://")
		}
		e.tls = nil
		return e, nil
	}
	e.tls.ServerName = cmp.Or(uri.ServerName, e.tls.ServerName, uri.Host)
	e.external = hasCertificate && (u.User == nil || strings.EqualFold(u.Query().Get("auth_mechanism"), "external"))
	return e, nil
}

func (e endpoint) dial(ctx context.Context, role string) (*amqp.Connection, *wire, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", e.addr)
	if err != nil {
		var op *net.OpError
		if errors.As(err, &op) {
			err = op.Err
		}
		return nil, nil, fmt.Errorf("cannot reach RabbitMQ at %s: %w; check that it runs, and the host and port in broker.url", e.addr, err)
	}
	w := newWire(socket, e.tls)
	stop := context.AfterFunc(ctx, func() { w.fail(ctx.Err()) })
	defer stop()

	var login amqp.Authentication = &amqp.PlainAuth{Username: e.user, Password: e.password}
	if e.external {
		login = &amqp.ExternalAuth{}
	}
	conn, err := amqp.Open(w, amqp.Config{
		SASL: []amqp.Authentication{login}, Vhost: e.vhost, Heartbeat: e.heartbeat, Locale: "en_US",
		Properties: amqp.Table{"product": "wasmworker", "connection_name": connectionName(role)},
	})
	if err != nil {
		w.Close()
		return nil, nil, e.explain(err, w.failure())
	}
	w.established(cmp.Or(conn.Config.FrameSize, usualFrameSize), conn.Config.Heartbeat*3/2)
	return conn, w, nil
}

func connectionName(role string) string {
	host, _ := os.Hostname()
	return fmt.Sprintf("wasmworker %s on %s, pid %d", role, host, os.Getpid())
}

// explain names the cause of a failed handshake. The client library calls any break during the login
// a wrong password, so what the socket saw comes first.
func (e endpoint) explain(err, socket error) error {
	var (
		untrusted *tls.CertificateVerificationError
		notTLS    tls.RecordHeaderError
		alert     *net.OpError
		refusal   *amqp.Error
	)
	at := "RabbitMQ at " + e.addr
	switch {
	case errors.As(socket, &untrusted):
		return fmt.Errorf("TLS with %s failed: %w; check broker.tls.ca and the host name", at, untrusted.Err)
	case errors.As(socket, &notTLS):
		return fmt.Errorf("%s does not speak TLS; write amqp://, or its TLS port", at)
	case errors.As(socket, &alert) && alert.Op == "remote error":
		return fmt.Errorf("%s refused the TLS handshake: %w; check broker.tls.cert and key", at, alert.Err)
	case errors.Is(socket, context.DeadlineExceeded):
		return fmt.Errorf("%s did not answer within %s; check that this is its AMQP port", at, dialTimeout)
	case errors.Is(err, amqp.ErrSASL) && e.external:
		return fmt.Errorf("%s takes no certificate as a login; enable rabbitmq_auth_mechanism_ssl, or put a user in broker.url", at)
	case errors.Is(err, amqp.ErrSASL):
		return fmt.Errorf("%s takes no password as a login; set broker.tls.cert and key, and take the user out of broker.url", at)
	case errors.Is(err, amqp.ErrCredentials) && e.external:
		return fmt.Errorf("%s has no user for the client certificate; add one of that name, or put a user in broker.url", at)
	case errors.Is(err, amqp.ErrCredentials):
		return fmt.Errorf("%s refused the login of %q; check the user and password in broker.url", at, e.user)
	case errors.Is(err, amqp.ErrVhost), errors.As(err, &refusal) && refusal.Server:
		return fmt.Errorf("%s refused the virtual host %q: %s; check its name in broker.url, and the user's rights in it", at, e.vhost, reason(err))
	case errors.Is(socket, io.EOF):
		err = errors.New("it hung up")
	}
	return fmt.Errorf("no AMQP handshake with %s: %s; check the port, and whether it needs amqps://", e.addr, reason(err))
}
