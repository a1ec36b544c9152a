package main

import (
	"bytes"
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/wasmworker/wasmworker/broker/rabbitmq"
	"github.com/wasmworker/wasmworker/internal/config"
)

func topologyCommand(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:   "topology",
		Short: "Print what the config needs on RabbitMQ, as a definitions file",
		Long: "Print what the config needs on RabbitMQ, as a definitions file, for sites where applications may not\n" +
			"declare. Import it, then set broker.declare: false. It does not connect.",
		Example: "  wasmworker topology > definitions.json\n  rabbitmqctl import_definitions definitions.json",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			conf, err := c.loadFrom(cmd, config.Sources{For: config.Queues}, choice{})
			if err != nil {
				return err
			}
			if len(conf.Workers) == 0 {
				return noWorkers(conf)
			}
			var bindings []rabbitmq.Binding
			for _, name := range conf.WorkerNames() {
				for _, b := range conf.Workers[name].Bindings {
					bindings = append(bindings, rabbitmq.Binding{Queue: conf.Workers[name].Queue, Exchange: b.Exchange, Key: b.Key})
				}
			}
			url := "amqp://localhost" // for the default virtual host
			if conf.Broker.Kind() == config.RabbitMQ {
				url = conf.Broker.URL[0]
			}
			definitions, err := rabbitmq.Definitions(url, conf.Queues(), bindings)
			if err != nil {
				return badInput("%w", err)
			}
			c.out.result(json.RawMessage(definitions), func() {
				_, _ = c.out.w.Write(append(bytes.TrimSpace(definitions), '\n')) // flush has the error
			})
			return nil
		},
	}
}
