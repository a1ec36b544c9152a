package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wasmworker/wasmworker/broker"
)

// Queues returns every queue that the workers need, each once. A queue that a worker serves is
// described as that worker needs it, even if it is also another's output.
func (c *Config) Queues() []broker.Queue {
	var served, others []broker.Queue
	for _, name := range c.WorkerNames() {
		w := c.Workers[name]
		queues := w.Queues()
		served, others = append(served, queues[0]), append(others, queues[1:]...)
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(append(served, others...), func(q broker.Queue) bool {
		repeated := seen[q.Name]
		seen[q.Name] = true
		return repeated
	})
}

// Queues returns the queues that a worker needs, its own first.
func (w *Worker) Queues() []broker.Queue {
	policy, _ := w.Policy("") // no error concerns the queues
	return policy.Queues()
}

// CheckRoutes refuses workers that would share a queue, or pass a message round for ever.
func CheckRoutes(workers map[string]Worker) error {
	names := slices.Sorted(maps.Keys(workers))
	serving := map[string]string{}
	for _, name := range names {
		queue := workers[name].Queue
		if other, taken := serving[queue]; taken {
			return fmt.Errorf("workers.%s.queue: %s serves %q too, and each would get only some of its messages; give each a queue of its own, bound to one exchange", name, other, queue)
		}
		serving[queue] = name
	}
	cleared := map[string]bool{}
	var follow func(route []string) error
	follow = func(route []string) error {
		name := route[len(route)-1]
		if first := slices.Index(route, name); first < len(route)-1 {
			return fmt.Errorf("workers.%s: output and dlq lead round in a circle (%s), so a message could loop for ever", name, strings.Join(route[first:], " → "))
		}
		for _, queue := range []string{workers[name].Output, string(workers[name].DLQ)} {
			if next, served := serving[queue]; served && !cleared[next] {
				if err := follow(append(route, next)); err != nil {
					return err
				}
			}
		}
		cleared[name] = true
		return nil
	}
	for _, name := range names {
		if err := follow([]string{name}); err != nil {
			return err
		}
	}
	return nil
}
