package host

import (
	"crypto/x509"
	"fmt"
	"net/http"

	"github.com/wasmworker/wasmworker/host/internal/egress"
)

// NewHTTPClient returns a client that reaches only what a handler with that [Settings.AllowHTTP] could,
// for requests that a program makes on behalf of someone whom it does not trust. Its transport has
// all the guards.
func NewHTTPClient(allow []string, roots *x509.CertPool) (*http.Client, error) {
	client, err := newEgress(allow, roots, egress.System())
	if err != nil {
		return nil, err
	}
	return &http.Client{Transport: client}, nil
}

func newEgress(allow []string, roots *x509.CertPool, network egress.Network) (*egress.Client, error) {
	var policy egress.Policy
	for _, entry := range allow {
		if err := policy.Allow(entry); err != nil {
			return nil, fmt.Errorf("allow.http: %w", err)
		}
	}
	return egress.New(policy, roots, network), nil
}
