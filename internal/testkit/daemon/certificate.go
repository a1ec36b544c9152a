package daemon

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Certificate returns a file with a certificate and its key for a server on loopback, and the roots that trust it.
func Certificate(t testing.TB) (file string, roots *x509.CertPool) {
	t.Helper()
	// The standard library's test certificate is for 127.0.0.1.
	source := httptest.NewTLSServer(nil)
	source.Close()
	key, err := x509.MarshalPKCS8PrivateKey(source.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	file = filepath.Join(t.TempDir(), "server.pem")
	require.NoError(t, os.WriteFile(file, append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: source.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))
	roots = x509.NewCertPool()
	roots.AddCert(source.Certificate())
	return file, roots
}
