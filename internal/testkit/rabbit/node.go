// Package rabbit starts real RabbitMQ nodes for tests and benchmarks. Everything that it starts
// listens on loopback alone, keeps its files in a temporary folder, and ends with Close or with the
// program that started it, however that ends.
package rabbit

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Version is a line of RabbitMQ releases.
type Version string

// The versions that scripts/tools installs.
const (
	V4 Version = "4"
	V3 Version = "3"
)

// The administrator of every node.
const (
	User     = "tester"
	Password = "open-sesame"
)

// Options shape a node. The zero value is RabbitMQ 4 with no plugins.
type Options struct {
	Version Version
	// TLS adds a listener that checks client certificates where they are given, and takes them as a
	// login.
	TLS bool
	// Management turns on the HTTP API.
	Management bool
	// Config is added to rabbitmq.conf.
	Config string
	// Advanced holds settings of the rabbit application that rabbitmq.conf has no key for, as Erlang
	// terms: "{channel_tick_interval, 200}".
	Advanced string
}

// Node is one RabbitMQ server. Kill and Restart must not run at the same time.
type Node struct {
	cluster *Cluster
	name    string
	dir     string
	server  *process

	amqpPort, tlsPort, httpPort, distPort int
}

// Start starts a node and waits until it takes connections.
func Start(ctx context.Context, options Options) (*Node, error) {
	cluster, err := StartCluster(ctx, 1, options)
	if err != nil {
		return nil, err
	}
	return cluster.Nodes[0], nil
}

// Close ends the node, with the rest of its cluster, and removes their files.
func (n *Node) Close() error { return n.cluster.Close() }

// Name is the node's name in its cluster.
func (n *Node) Name() string { return n.name }

// Addr is the host and port of the plain AMQP listener.
func (n *Node) Addr() string { return loopback(n.amqpPort) }

// URL is the administrator's address for the default virtual host.
func (n *Node) URL() string { return n.VHostURL("/") }

// VHostURL is the administrator's address for a virtual host.
func (n *Node) VHostURL(vhost string) string {
	return "amqp://" + User + ":" + Password + "@" + n.Addr() + "/" + url.PathEscape(vhost)
}

// TLSAddr is the host and port of the TLS listener.
func (n *Node) TLSAddr() string { return loopback(n.tlsPort) }

// TLSFiles names the certificate authority, and a client certificate and key for User.
func (n *Node) TLSFiles() (ca, cert, key string) {
	dir := n.cluster.dir
	return filepath.Join(dir, "ca.pem"), filepath.Join(dir, "client.pem"), filepath.Join(dir, "client.key")
}

// TLSConfig trusts the node and presents the client certificate.
func (n *Node) TLSConfig() *tls.Config { return n.cluster.clientTLS.Clone() }

// ManagementURL is the address of the HTTP API, without credentials.
func (n *Node) ManagementURL() string { return "http://" + loopback(n.httpPort) }

// PID is the id of the server's process.
func (n *Node) PID() (int, error) {
	text, err := os.ReadFile(filepath.Join(n.dir, "pid"))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(text)))
}

// Log returns what the server has printed.
func (n *Node) Log() string {
	text, _ := os.ReadFile(filepath.Join(n.dir, "log"))
	return string(text)
}

// Kill ends the server with SIGKILL and keeps its files.
func (n *Node) Kill() { n.server.kill() }

// Restart kills the server if it runs, starts it on the same files and ports, and waits until it
// takes connections. A node of a cluster does so only once most of the others run.
func (n *Node) Restart(ctx context.Context) error {
	n.Kill()
	if err := n.launch(); err != nil {
		return err
	}
	return n.await(ctx, n.answers)
}

func (n *Node) launch() (err error) {
	env := append(n.cluster.env(),
		// With this the start script becomes the server, instead of staying on as its parent.
		"RUNNING_UNDER_SYSTEMD=true",
		"RABBITMQ_NODENAME="+n.name,
		"RABBITMQ_DIST_PORT="+strconv.Itoa(n.distPort),
		"RABBITMQ_CONFIG_FILE="+filepath.Join(n.dir, "rabbitmq.conf"),
		"RABBITMQ_ADVANCED_CONFIG_FILE="+filepath.Join(n.dir, "advanced.config"),
		"RABBITMQ_ENABLED_PLUGINS_FILE="+filepath.Join(n.dir, "plugins"),
		"RABBITMQ_MNESIA_BASE="+filepath.Join(n.dir, "data"),
		"RABBITMQ_PID_FILE="+filepath.Join(n.dir, "pid"),
		"RABBITMQ_LOG_BASE="+n.dir,
		"RABBITMQ_LOGS=-",
		// Several nodes share the cores, so none may pin its threads to them.
		"RABBITMQ_SCHEDULER_BIND_TYPE=u",
	)
	n.server, err = supervise(env, filepath.Join(n.dir, "log"), "", n.cluster.program("rabbitmq-server"))
	return err
}

func (n *Node) await(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-time.After(100 * time.Millisecond):
			continue
		case <-n.server.done:
			err = errors.New("it exited")
		case <-ctx.Done():
		}
		log := n.Log()
		return fmt.Errorf("RabbitMQ node %s did not start: %w\n%s", n.name, err, log[max(0, len(log)-4000):])
	}
}

func (n *Node) answers(ctx context.Context) error {
	url, config := n.URL(), amqp.Config{Dial: amqp.DefaultDial(5 * time.Second)}
	if n.cluster.options.TLS { // the first handshake loads code, which can outlast a client's patience
		url, config.TLSClientConfig = "amqps://"+User+":"+Password+"@"+n.TLSAddr(), n.TLSConfig()
	}
	conn, err := amqp.DialConfig(url, config)
	if err != nil {
		return err
	}
	if err := conn.Close(); err != nil || !n.cluster.options.Management {
		return err
	}
	return n.API(ctx, "GET", "whoami", nil, nil)
}

// warmUp has a node load the code of quorum queues. On a busy machine the first of them can take too long
// to start, and if that one dead-letters at least once, the node may never start such a queue again.
func (n *Node) warmUp(context.Context) error {
	conn, err := amqp.Dial(n.URL())
	if err != nil {
		return err
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	const name = "warm-up"
	if _, err := ch.QueueDeclare(name, true, false, false, false, amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum}); err != nil {
		return err
	}
	_, err = ch.QueueDelete(name, false, false, false)
	return err
}

func (n *Node) configure() error {
	options := n.cluster.options
	config := []string{
		"listeners.tcp.1 = " + n.Addr(),
		"distribution.listener.interface = 127.0.0.1",
		"default_user = " + User,
		"default_pass = " + Password,
		"log.console.use_colors = off",
	}
	var plugins []string
	if options.Management {
		plugins = append(plugins, "rabbitmq_management")
		config = append(config, "management.tcp.ip = 127.0.0.1", "management.tcp.port = "+strconv.Itoa(n.httpPort))
	}
	if options.TLS {
		plugins = append(plugins, "rabbitmq_auth_mechanism_ssl")
		config = append(config,
			"listeners.ssl.1 = "+n.TLSAddr(),
			"ssl_options.cacertfile = "+filepath.Join(n.cluster.dir, "ca.pem"),
			"ssl_options.certfile = "+filepath.Join(n.cluster.dir, "server.pem"),
			"ssl_options.keyfile = "+filepath.Join(n.cluster.dir, "server.key"),
			"ssl_options.verify = verify_peer",
			"ssl_options.fail_if_no_peer_cert = false",
			"ssl_cert_login_from = common_name",
			"auth_mechanisms.1 = PLAIN",
			"auth_mechanisms.2 = EXTERNAL",
		)
	}
	if first := n.cluster.Nodes[0]; n != first {
		config = append(config,
			"cluster_formation.peer_discovery_backend = classic_config",
			"cluster_formation.classic_config.nodes.1 = "+first.name,
			"cluster_formation.classic_config.nodes.2 = "+n.name,
		)
	}
	config = append(config, options.Config, "")
	return errors.Join(
		os.Mkdir(n.dir, 0o700),
		os.WriteFile(filepath.Join(n.dir, "rabbitmq.conf"), []byte(strings.Join(config, "\n")), 0o600),
		os.WriteFile(filepath.Join(n.dir, "advanced.config"), []byte("[{rabbit, ["+options.Advanced+"]}].\n"), 0o600),
		os.WriteFile(filepath.Join(n.dir, "plugins"), []byte("["+strings.Join(plugins, ",")+"].\n"), 0o600),
	)
}
