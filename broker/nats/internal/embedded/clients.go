package embedded

import (
	"context"
	"encoding/json"
	"net"
	"strconv"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/natslink"
)

// Clients asks the serving process who is connected.
func Clients(ctx context.Context, c *natslink.Conn) ([]broker.ConnectionInfo, error) {
	var answer clientList
	err := c.Call(ctx, &nats.Msg{Subject: clientsSubject}, &answer)
	return answer.Clients, err
}

type clientList struct{ Clients []broker.ConnectionInfo }

func (in *instance) clients(request *nats.Msg) {
	all, err := in.server.Connz(&server.ConnzOptions{})
	if err != nil {
		return
	}
	own, _ := in.control.GetClientID()
	var answer clientList
	for _, c := range all.Conns {
		if c.Cid != own {
			answer.Clients = append(answer.Clients, broker.ConnectionInfo{
				Name: c.Name, Address: net.JoinHostPort(c.IP, strconv.Itoa(c.Port)), State: "running", Since: c.Start,
			})
		}
	}
	if data, err := json.Marshal(answer); err == nil {
		_ = request.Respond(data)
	}
}
