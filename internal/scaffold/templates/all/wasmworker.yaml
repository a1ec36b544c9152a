# wasmworker send greetings sample.json
# wasmworker run
broker:
  url: embedded # or amqp://localhost, nats://localhost
workers:
  greetings: # it consumes the queue of the same name
    module: handler.wasm
    timeout: 30s
    retry: {max: 5, delay: 2s}
    # A handler reaches nothing that is not granted here.
    allow: {http: [], publish: [], kv: false}
