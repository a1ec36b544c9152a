package brokertest

import (
	"io"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Proxy forwards a free loopback port to target until the test ends. It returns the port's address,
// and a function that breaks every connection made so far.
func Proxy(t testing.TB, target string) (address string, cut func()) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var (
		mu    sync.Mutex
		conns []net.Conn
	)
	cut = func() {
		mu.Lock()
		defer mu.Unlock()
		for _, c := range conns {
			_ = c.Close()
		}
		conns = nil
	}
	var accepting, copying sync.WaitGroup
	forward := func(to, from net.Conn) {
		copying.Go(func() {
			_, _ = io.Copy(to, from)
			_ = to.Close()
		})
	}
	accepting.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", target)
			if err != nil {
				_ = client.Close()
				continue
			}
			mu.Lock()
			conns = append(conns, client, server)
			mu.Unlock()
			forward(client, server)
			forward(server, client)
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		accepting.Wait()
		cut()
		copying.Wait()
	})
	return listener.Addr().String(), cut
}
