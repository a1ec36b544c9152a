package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"

	"github.com/wasmworker/wasmworker/internal/testkit/daemon"
)

// A wire is one host's way to the broker: a proxy for each node.
type wire struct {
	urls    []string
	proxies []*toxiproxy.Proxy
}

func newProxy(listen, upstream string) (*toxiproxy.Proxy, error) {
	p := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), "", listen, upstream)
	return p, p.Start()
}

func newWire(urls []string) (*wire, error) {
	w := new(wire)
	for _, raw := range urls {
		u, err := url.Parse(raw)
		if err != nil {
			return w, err
		}
		port, err := daemon.FreePort()
		if err != nil {
			return w, err
		}
		p, err := newProxy("127.0.0.1:"+port, u.Host)
		if err != nil {
			return w, err
		}
		u.Host = p.Listen
		w.urls, w.proxies = append(w.urls, u.String()), append(w.proxies, p)
	}
	return w, nil
}

// cut closes every connection, and refuses new ones.
func (w *wire) cut() {
	for _, p := range w.proxies {
		p.Stop()
	}
}

// replace cuts the wire and lays a sound one.
func (w *wire) replace() (err error) {
	w.cut()
	for i, old := range w.proxies {
		if w.proxies[i], err = newProxy(old.Listen, old.Upstream); err != nil {
			return err
		}
	}
	return nil
}

// poison adds a toxic in some directions, "upstream" being towards the broker.
func (w *wire) poison(toxic, attributes string, directions ...string) (err error) {
	for _, p := range w.proxies {
		for _, direction := range directions {
			spec := fmt.Sprintf(`{"type":%q,"stream":%q,"attributes":{%s}}`, toxic, direction, attributes)
			_, failure := p.Toxics.AddToxicJson(strings.NewReader(spec))
			err = errors.Join(err, failure)
		}
	}
	return err
}

// cure removes the toxics, and keeps the connections.
func (w *wire) cure(ctx context.Context) {
	for _, p := range w.proxies {
		p.Toxics.ResetToxics(ctx)
	}
}
