package config

import (
	"slices"

	"github.com/wasmworker/wasmworker/broker"
)

// Queues returns every queue that the workers need, each once. A queue that a worker serves is
// described as that worker needs it, even if it is also another's output.
func (c *Config) Queues() []broker.Queue {
	var served, others []broker.Queue
	for _, name := range c.WorkerNames() {
		w := c.Workers[name]
		policy, _ := w.Policy(name) // Load has checked it
		queues := policy.Queues()
		served, others = append(served, queues[0]), append(others, queues[1:]...)
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(append(served, others...), func(q broker.Queue) bool {
		repeated := seen[q.Name]
		seen[q.Name] = true
		return repeated
	})
}

// Serving returns the worker of a queue.
func (c *Config) Serving(queue string) (name string, w Worker, ok bool) {
	for name, w := range c.Workers {
		if w.Queue == queue {
			return name, w, true
		}
	}
	return "", Worker{}, false
}

// Queue describes a queue as its worker needs it. One that has none here may get one elsewhere.
func (c *Config) Queue(name string) broker.Queue {
	if worker, w, ok := c.Serving(name); ok {
		policy, _ := w.Policy(worker) // Load has checked it
		return policy.Queues()[0]
	}
	return broker.Queue{Name: name}
}

// HoldsDeadLetters reports whether a queue is some worker's dead-letter queue, and no worker serves it.
func (c *Config) HoldsDeadLetters(queue string) bool {
	holds := false
	for _, w := range c.Workers {
		if w.Queue == queue {
			return false
		}
		holds = holds || w.DLQ != NoDLQ && string(w.DLQ) == queue
	}
	return holds
}
