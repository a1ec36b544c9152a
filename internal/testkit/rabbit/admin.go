package rabbit

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"strconv"
	"strings"
)

// Ctl runs rabbitmqctl against the node and returns what it printed. Each run takes about a second.
func (n *Node) Ctl(ctx context.Context, args ...string) (string, error) {
	var port int
	if err := freePorts(&port); err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, n.cluster.program("rabbitmqctl"), append([]string{"--node", n.name, "--silent"}, args...)...)
	cmd.Env = append(n.cluster.env(),
		"RABBITMQ_CTL_DIST_PORT_MIN="+strconv.Itoa(port),
		"RABBITMQ_CTL_DIST_PORT_MAX="+strconv.Itoa(port+10),
	)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr = n.dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("rabbitmqctl %s: %w\n%s%s", strings.Join(args, " "), err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

// API calls the management API at a path below /api/. A request is sent as JSON, and the answer is
// decoded into response; either may be nil.
func (n *Node) API(ctx context.Context, method, path string, request, response any) error {
	var body bytes.Buffer
	if request != nil {
		if err := json.NewEncoder(&body).Encode(request); err != nil {
			return err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, n.ManagementURL()+"/api/"+path, &body)
	if err != nil {
		return err
	}
	req.Close = true
	req.SetBasicAuth(User, Password)
	req.Header.Set("Content-Type", "application/json")
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	if res.StatusCode >= http.StatusMultipleChoices {
		text, _ := io.ReadAll(res.Body)
		return fmt.Errorf("%s /api/%s: %s: %s", method, path, res.Status, text)
	}
	if response == nil {
		return nil
	}
	return json.NewDecoder(res.Body).Decode(response)
}

// AddVHost makes a virtual host in which User may do everything, and returns its address. It is much
// quicker on a node with the management API.
func (n *Node) AddVHost(ctx context.Context, name string) (string, error) {
	if n.cluster.options.Management {
		// The API gives the maker of a virtual host every right in it.
		return n.VHostURL(name), n.API(ctx, http.MethodPut, "vhosts/"+url.PathEscape(name), struct{}{}, nil)
	}
	if _, err := n.Ctl(ctx, "add_vhost", name); err != nil {
		return "", err
	}
	_, err := n.Ctl(ctx, "set_permissions", "--vhost", name, User, ".*", ".*", ".*")
	return n.VHostURL(name), err
}

// Alarm raises or clears the node's memory alarm, which blocks every connection that publishes.
func (n *Node) Alarm(ctx context.Context, on bool) error {
	watermark := "0.6"
	if on {
		watermark = "0.000001"
	}
	_, err := n.Ctl(ctx, "set_vm_memory_high_watermark", watermark)
	return err
}

// Leader returns the node that leads a quorum queue, as the running node asked sees it.
func (n *Node) Leader(ctx context.Context, vhost, queue string) (*Node, error) {
	out, err := n.Ctl(ctx, "list_queues", "--vhost", vhost, "name", "leader")
	if err != nil {
		return nil, err
	}
	for _, leader := range n.cluster.Nodes {
		if strings.Contains("\n"+out+"\n", "\n"+queue+"\t"+leader.name+"\n") {
			return leader, nil
		}
	}
	return nil, fmt.Errorf("queue %q has no leader:\n%s", queue, out)
}
