package egress

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/abi"
)

// A world is a client on a fake network. Whatever address it dials, it reaches the test's own server.
type world struct {
	*Client
	mu      sync.Mutex
	answers []string // to the next lookup, of any name
	dialled []string
}

const somePublic = "203.0.113.7" // set aside for examples, and never really dialled

func newWorld(t *testing.T, server *httptest.Server, allow ...string) *world {
	t.Cleanup(server.Close)
	var policy Policy
	for _, entry := range allow {
		require.NoError(t, policy.Allow(entry))
	}
	w := &world{answers: []string{somePublic}}
	w.Client = New(policy, nil, Network{
		Resolve: func(context.Context, string, string) (addresses []netip.Addr, _ error) {
			w.mu.Lock()
			defer w.mu.Unlock()
			for _, a := range w.answers {
				addresses = append(addresses, netip.MustParseAddr(a))
			}
			return addresses, nil
		},
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.dialled = append(w.dialled, address)
			return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
		},
	})
	t.Cleanup(w.Close)
	return w
}

func echo(w http.ResponseWriter, r *http.Request) {
	switch to := r.URL.Query().Get("to"); {
	case to != "":
		http.Redirect(w, r, to, http.StatusFound)
	case r.URL.Path == "/loop":
		http.Redirect(w, r, "/loop", http.StatusFound)
	case r.URL.Path == "/bomb":
		w.Header().Set("Content-Encoding", "gzip")
		packed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
		_, _ = packed.Write(make([]byte, MaxBody+1))
		_ = packed.Close()
	case r.URL.Path == "/headers":
		w.Header().Set("Long", strings.Repeat("x", 2*maxHeaders))
	default:
		fmt.Fprint(w, r.Host, r.Referer(), r.Header.Get("Upgrade"))
	}
}

func plainServer() *httptest.Server { return httptest.NewServer(http.HandlerFunc(echo)) }

func (w *world) get(target string, fields ...abi.Field) (string, error) {
	response, err := w.Do(context.Background(), append(fields, abi.Field{Name: abi.FieldURL, Value: target}), nil)
	return string(response.Body), err
}

func denied(err error) bool {
	_, ok := errors.AsType[*DeniedError](err)
	return ok && strings.Contains(err.Error(), "allow.http")
}

func TestOnlyListedOrigins(t *testing.T) {
	w := newWorld(t, plainServer(), "http://API.test/")
	for _, target := range []string{
		"http://other.test/", "https://api.test/", "http://api.test:81/", "http://sub.api.test/", "http://api.test.other.test/",
		"http://api.test@other.test/", "http://other.test#@api.test/", "http://" + somePublic + "/",
	} {
		_, err := w.get(target)
		assert.True(t, denied(err), "%s: %v", target, err)
	}
	assert.Empty(t, w.dialled)

	for range 3 {
		_, err := w.get("http://api.test:80/path")
		require.NoError(t, err)
	}
	assert.Equal(t, []string{somePublic + ":80"}, w.dialled, "the connection is reused")
}

func TestRedirectsAreChecked(t *testing.T) {
	w := newWorld(t, plainServer(), "http://a.test", "http://b.test")
	body, err := w.get("http://a.test/?key=1&to=http://b.test/")
	require.NoError(t, err)
	assert.Equal(t, "b.test", body, "with no Referer")

	_, err = w.get("http://a.test/?to=" + url.QueryEscape("http://b.test/?to=http://c.test/"))
	assert.True(t, denied(err), err)
	_, err = w.get("http://a.test/loop")
	assert.ErrorContains(t, err, "redirects")
	assert.Len(t, w.dialled, 2)
}

func TestNamesLeadOnlyToPublicAddresses(t *testing.T) {
	w := newWorld(t, plainServer(), "http://api.test")
	for _, address := range []string{
		"127.0.0.1", "10.0.0.1", "172.16.0.1", "192.168.0.1", "169.254.1.1", "100.64.0.1", "0.0.0.0", "0.1.2.3", "224.0.0.1",
		"255.255.255.255", "198.18.0.1", "::", "::1", "fe80::1", "fe80::1%eth0", "fd00::1", "fec0::1", "ff02::1",
		"::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::10.0.0.1", "64:ff9b:1::1", "2002:a00:1::", "2001::1",
	} {
		w.answers = []string{address}
		_, err := w.get("http://api.test/")
		assert.True(t, denied(err), "%s: %v", address, err)
	}
	assert.Empty(t, w.dialled)

	w.answers = []string{"10.0.0.1", "64:ff9b::" + somePublic}
	_, err := w.get("http://api.test/")
	require.NoError(t, err)
	assert.Equal(t, []string{"[64:ff9b::cb00:7107]:80"}, w.dialled)

	// The name now leads elsewhere, as in DNS rebinding.
	w.Close()
	w.answers = []string{"127.0.0.1"}
	_, err = w.get("http://api.test/")
	assert.True(t, denied(err), err)
}

func TestPrivateAddressesThatAreNamed(t *testing.T) {
	for _, c := range []struct {
		allow, target, answer string
		allowed               bool
	}{
		{"http://10.0.0.5:81", "http://10.0.0.5:81/", "", true},
		{"http://10.0.0.5:81", "http://10.0.0.5:82/", "", false},
		{"http://[::1]", "http://[0::1]/", "", true},
		{"http://localhost", "http://localhost/", "127.0.0.1", true},
		{"http://localhost", "http://localhost/", "10.0.0.5", false},
		{"http://db.test 10.0.0.0/24", "http://db.test/", "10.0.0.5", true},
		{"http://db.test 10.0.0.0/24", "http://db.test/", "10.0.1.5", false},
		{"http://db.test 10.0.0.0/24", "http://10.0.0.5/", "", false},
		{"http://db.test http://10.0.0.5", "http://db.test/", "10.0.0.5", true},
		{"http://db.test http://10.0.0.5:81", "http://db.test/", "10.0.0.5", false},
	} {
		w := newWorld(t, plainServer(), strings.Fields(c.allow)...)
		w.answers = strings.Fields(c.answer)
		_, err := w.get(c.target)
		assert.Equal(t, c.allowed, err == nil, "%v: %v", c, err)
		assert.Equal(t, !c.allowed, denied(err), "%v: %v", c, err)
	}
}

func TestRequests(t *testing.T) {
	t.Setenv("HTTP_PROXY", "http://proxy.test:3128")
	w := newWorld(t, plainServer(), "http://api.test")
	body, err := w.get("http://api.test/", abi.Field{Name: "host", Value: "admin.test"}, abi.Field{Name: "Upgrade", Value: "h2c"})
	require.NoError(t, err)
	assert.Equal(t, "api.test", body)
	assert.Equal(t, []string{somePublic + ":80"}, w.dialled)

	for _, f := range []abi.Field{
		{Name: "a", Value: "b\r\nc: d"}, {Name: "a b"}, {Name: ":path"}, {Name: ":method", Value: "G T"}, {Name: ":method", Value: "CONNECT"},
	} {
		_, err := w.get("http://api.test/", f)
		assert.ErrorIs(t, err, ErrInvalid, f)
	}
	for _, target := range []string{"", "/path", "file:///etc/hostname", "http://api.test:x/?key=hunter2"} {
		_, err := w.get(target)
		require.ErrorIs(t, err, ErrInvalid, target)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	_, err = w.get("http://api.test/bomb")
	assert.ErrorIs(t, err, ErrTooLarge)
	_, err = w.get("http://api.test/headers")
	assert.ErrorContains(t, err, "headers exceeded")
}

func TestUnknownAuthority(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(echo))
	server.Config.ErrorLog = log.New(t.Output(), "", 0)
	server.StartTLS()
	_, err := newWorld(t, server, "https://example.com").get("https://example.com/")
	assert.ErrorContains(t, err, "certificate")
}

func TestEntries(t *testing.T) {
	for entry, want := range map[string]string{
		"api.example.com": "must start with https://", "ftp://example.com": "must start with https://", "*": "must start with https://",
		"https://*.example.com": "no wildcard", "https://example.com:0": "port", "https://example.com/v1": "write https://example.com",
	} {
		assert.ErrorContains(t, new(Policy).Allow(entry), want, entry)
	}
}

// FuzzAllow checks that an entry allows the origin that it spells, and that it spells it one way.
func FuzzAllow(f *testing.F) {
	for _, entry := range []string{"https://example.com", "http://[::ffff:1.2.3.4]:080/", "http://a_b.c.:443", "10.0.0.0/8"} {
		f.Add(entry)
	}
	f.Fuzz(func(t *testing.T, entry string) {
		var p, again Policy
		if p.Allow(entry) != nil || len(p.origins) == 0 {
			return
		}
		require.NoError(t, again.Allow(p.origins[0].String()))
		require.Equal(t, p.origins, again.origins)
		u, err := url.Parse(entry)
		require.NoError(t, err)
		require.NoError(t, again.check(&http.Request{URL: u}))
	})
}
