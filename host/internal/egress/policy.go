package egress

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// An origin is where a request goes, in one spelling.
type origin struct{ scheme, host, port string }

var defaultPorts = map[string]string{"http": "80", "https": "443"}

func (o origin) String() string {
	return o.scheme + "://" + strings.TrimSuffix(net.JoinHostPort(o.host, o.port), ":"+defaultPorts[o.scheme])
}

func originOf(u *url.URL) (origin, error) {
	o := origin{u.Scheme, u.Hostname(), defaultPorts[u.Scheme]}
	if o.port == "" || o.host == "" {
		return o, errors.New("it must start with https:// or http:// and a host")
	}
	if address, err := netip.ParseAddr(o.host); err == nil && address.Zone() == "" {
		o.host = address.Unmap().String()
	} else if strings.ContainsFunc(o.host, notInHostName) {
		return o, errors.New("its host must be an address, or a whole name in ASCII with no wildcard")
	}
	o.host = strings.ToLower(o.host)
	if u.Port() != "" {
		port, err := strconv.ParseUint(u.Port(), 10, 16)
		if err != nil || port == 0 {
			return o, errors.New("its port must be from 1 to 65535")
		}
		o.port = strconv.FormatUint(port, 10)
	}
	return o, nil
}

func notInHostName(r rune) bool {
	return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.", r)
}

// Policy says where requests may go. The zero Policy allows none.
type Policy struct {
	origins []origin
	ranges  []netip.Prefix
}

// Allow adds an origin, such as https://api.example.com, or a range of addresses, such as 10.2.0.0/16.
// A range allows no request by itself: it lets the names of allowed origins lead there.
func (p *Policy) Allow(entry string) error {
	if prefix, err := netip.ParsePrefix(entry); err == nil {
		p.ranges = append(p.ranges, prefix)
		return nil
	}
	if strings.Contains(entry, "@") {
		return errors.New("an origin has no user or password; give those to the handler as secrets")
	}
	u, err := url.Parse(entry)
	if err != nil {
		u = &url.URL{}
	}
	o, err := originOf(u)
	if err != nil {
		return fmt.Errorf("%q is not an origin such as https://api.example.com: %w", entry, err)
	}
	if u.Path != "" && u.Path != "/" || u.RawQuery != "" || u.Fragment != "" {
		return fmt.Errorf("an origin has no path or query; write %s", o)
	}
	p.origins = append(p.origins, o)
	return nil
}

// DeniedError is a request that the policy does not allow. It names the entry that would.
type DeniedError struct{ text string }

func (e *DeniedError) Error() string { return e.text }

// check also gives the request's origin its one spelling. net/http keeps a connection for each
// spelling, and a handler could think of thousands.
func (p *Policy) check(request *http.Request) error {
	o, err := originOf(request.URL)
	if err != nil {
		return fmt.Errorf("%w: the URL is wrong: %w", ErrInvalid, err)
	}
	if !slices.Contains(p.origins, o) {
		return &DeniedError{fmt.Sprintf("requests to %s are not allowed; add it to allow.http", o)}
	}
	_, request.URL.Host, _ = strings.Cut(o.String(), "://")
	request.Host = ""
	return nil
}

// checkAddress says whether an allowed origin's host may be reached at an address.
func (p *Policy) checkAddress(host, port string, address netip.Addr) error {
	named := slices.ContainsFunc(p.origins, func(o origin) bool { return o.host == address.String() && o.port == port }) ||
		slices.ContainsFunc(p.ranges, func(r netip.Prefix) bool { return r.Contains(address) }) ||
		strings.EqualFold(host, "localhost") && address.IsLoopback()
	if named || public(address) {
		return nil
	}
	return &DeniedError{fmt.Sprintf("%s leads to %s, which is not a public address; add %s to allow.http",
		host, address, netip.PrefixFrom(address, address.BitLen()))}
}

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")

	// special is what is neither private nor link-local by name, and not the public internet either.
	special = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),        // this network
		netip.MustParsePrefix("100.64.0.0/10"),    // shared address space
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's platform services
		netip.MustParsePrefix("192.0.0.0/24"),     // protocol assignments
		netip.MustParsePrefix("198.18.0.0/15"),    // benchmarking
		netip.MustParsePrefix("240.0.0.0/4"),      // reserved
		netip.MustParsePrefix("2001::/23"),        // protocol assignments, with Teredo
		netip.MustParsePrefix("2002::/16"),        // 6to4
	}
)

func public(address netip.Addr) bool {
	if nat64.Contains(address) {
		return public(netip.AddrFrom4([4]byte(address.AsSlice()[12:])))
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() && (address.Is4() || globalIPv6.Contains(address)) &&
		!slices.ContainsFunc(special, func(r netip.Prefix) bool { return r.Contains(address) })
}
