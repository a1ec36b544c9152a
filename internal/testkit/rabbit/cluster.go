package rabbit

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/wasmworker/wasmworker/internal/testkit"
)

// ErrNotInstalled says that the version asked for is not on this machine. A test passes it to
// testkit.Skip.
var ErrNotInstalled = errors.New("not installed; run make tools")

// Cluster is a set of nodes with a port mapper of their own.
type Cluster struct {
	Nodes []*Node

	options   Options
	prefix    string
	dir       string
	epmdPort  int
	epmd      *process
	clientTLS *tls.Config
}

// StartCluster starts size nodes as one cluster and waits until each takes connections.
func StartCluster(ctx context.Context, size int, options Options) (*Cluster, error) {
	prefix, err := installed(cmp.Or(options.Version, V4))
	if err != nil {
		return nil, err
	}
	c := &Cluster{options: options, prefix: prefix}
	if err := c.start(ctx, size); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func installed(version Version) (prefix string, err error) {
	prefix = filepath.Join(testkit.ToolsDir(), "rabbitmq-"+string(version))
	if _, err := os.Stat(filepath.Join(prefix, "bin", "rabbitmq-server")); err != nil {
		return "", fmt.Errorf("RabbitMQ %s is %w", version, ErrNotInstalled)
	}
	return prefix, nil
}

func (c *Cluster) start(ctx context.Context, size int) (err error) {
	if c.dir, err = os.MkdirTemp("", "wasmworker-rabbit-"); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(c.dir, ".erlang.cookie"), []byte(rand.Text()), 0o400); err != nil {
		return err
	}
	if c.options.TLS {
		if c.clientTLS, err = writeCertificates(c.dir); err != nil {
			return err
		}
	}
	if err := freePorts(&c.epmdPort); err != nil {
		return err
	}
	c.epmd, err = supervise(c.env(), filepath.Join(c.dir, "epmd.log"), c.dir, filepath.Join(c.prefix, "bin", "epmd"))
	if err != nil {
		return err
	}
	for i := range size {
		name := "rabbit" + strconv.Itoa(i+1)
		n := &Node{cluster: c, name: name + "@localhost", dir: filepath.Join(c.dir, name)}
		c.Nodes = append(c.Nodes, n)
		if err := freePorts(&n.amqpPort, &n.tlsPort, &n.httpPort, &n.distPort); err != nil {
			return err
		}
		if err := n.configure(); err != nil {
			return err
		}
	}
	// The others join the first, so it must be up before they look for it.
	if err := c.Nodes[0].Restart(ctx); err != nil {
		return err
	}
	var others errgroup.Group
	for _, n := range c.Nodes[1:] {
		others.Go(func() error { return n.Restart(ctx) })
	}
	if err := others.Wait(); err != nil {
		return err
	}
	return c.Nodes[0].await(ctx, c.Nodes[0].warmUp)
}

// URLs lists the administrator's address on each node, for the default virtual host.
func (c *Cluster) URLs() []string {
	urls := make([]string, len(c.Nodes))
	for i, n := range c.Nodes {
		urls[i] = n.URL()
	}
	return urls
}

// Close ends every node and removes their files.
func (c *Cluster) Close() error {
	for _, n := range c.Nodes {
		n.Kill()
	}
	err := os.RemoveAll(c.dir)
	c.epmd.kill()
	return err
}

func (c *Cluster) program(name string) string {
	return filepath.Join(c.prefix, "lib", "rabbitmq", "sbin", name)
}

// env is the whole environment of a server or a tool, so that no setting of the user's reaches it.
func (c *Cluster) env() []string {
	return []string{
		"PATH=" + filepath.Join(c.prefix, "bin") + string(filepath.ListSeparator) + os.Getenv("PATH"),
		"HOME=" + c.dir,
		"LANG=C.UTF-8",
		"ERL_EPMD_ADDRESS=127.0.0.1",
		"ERL_EPMD_PORT=" + strconv.Itoa(c.epmdPort),
		// Unlike RabbitMQ's own variables, this reaches the short-lived Erlang nodes that it starts too.
		// By default those spin while they wait, and on a busy machine then take a minute to start.
		"ERL_AFLAGS=+sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
		"ERL_CRASH_DUMP_SECONDS=0",
		"RABBITMQ_CONF_ENV_FILE=" + filepath.Join(c.dir, "rabbitmq-env.conf"),
	}
}
