package rabbitmq

import (
	"encoding/json"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/wasmworker/wasmworker/broker"
)

// Binding routes an exchange's messages to a queue.
type Binding struct {
	Queue    string
	Exchange string
	Key      string
}

// Definitions returns a file for `rabbitmqctl import_definitions` that makes the queues and bindings,
// and all that the driver needs for them, in the virtual host of url. It does not connect. An import
// changes no queue or exchange that exists, and makes a missing exchange a topic exchange.
func Definitions(url string, queues []broker.Queue, bindings []Binding) ([]byte, error) {
	nodes, err := parseEndpoints([]string{url}, nil)
	if err != nil {
		return nil, err
	}
	var l layout
	for _, q := range queues {
		spec, err := userQueue(q)
		if err != nil {
			return nil, err
		}
		l.queues = append(l.queues, spec)
		// No gate can be made on demand later.
		q.Retries = q.Retries || !strings.HasPrefix(q.Name, broker.InternalPrefix)
		l.add(companions(q))
	}
	for _, b := range bindings {
		if err := checkBinding(b.Queue, b.Exchange, b.Key); err != nil {
			return nil, err
		}
		if !strings.HasPrefix(b.Exchange, "amq.") {
			l.exchanges = append(l.exchanges, exchangeSpec{name: b.Exchange, kind: broker.Topic})
		}
		l.bindings = append(l.bindings, bindingSpec{source: b.Exchange, key: b.Key, target: b.Queue})
	}
	l.add(wholeLadder())
	l.add(anchorLayout())
	text, err := json.MarshalIndent(l.distinct().definitions(nodes[0].vhost), "", "  ")
	return append(text, '\n'), err
}

type object = map[string]any

func (l layout) definitions(vhost string) map[string][]object {
	file := map[string][]object{}
	add := func(section string, args amqp.Table, o object) {
		if args == nil {
			args = amqp.Table{}
		}
		o["vhost"], o["arguments"] = vhost, args
		file[section] = append(file[section], o)
	}
	for _, x := range l.exchanges {
		add("exchanges", x.args, object{"name": x.name, "type": x.kind, "durable": true, "auto_delete": false, "internal": false})
	}
	for _, q := range l.queues {
		add("queues", q.args, object{"name": q.name, "durable": true, "auto_delete": false})
	}
	for _, b := range l.bindings {
		kind := "queue"
		if b.toExchange {
			kind = "exchange"
		}
		add("bindings", nil, object{"source": b.source, "routing_key": b.key, "destination": b.target, "destination_type": kind})
	}
	return file
}
