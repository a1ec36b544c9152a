package config

import (
	"errors"
	"fmt"
	"reflect"
)

// What comes through the API or out of the state store is read by the same rules as a file, but never
// reads the environment, and takes nothing from the operator's defaults.

// maxApplied is the most workers in one text.
const maxApplied = 1000

// ParseWorkers reads what `worker apply` sends: a config with only workers and their defaults.
func ParseWorkers(name string, text []byte) (map[string]Worker, error) {
	type submission struct {
		Workers  map[string]Worker `koanf:"workers"`
		Defaults Worker            `koanf:"defaults"`
	}
	if len(text) > MaxSubmission {
		return nil, fmt.Errorf("%s: larger than %s", name, Size(MaxSubmission))
	}
	reader := &layer{name: name, budget: submittedBudget}
	parsed, err := reader.parse(text, reflect.TypeFor[submission]())
	if err != nil {
		return nil, err
	}
	values, _ := parsed.(map[string]any)
	named, _ := values["workers"].(map[string]any)
	if len(named) == 0 {
		return nil, errors.New(name + ": there are no workers in it; write workers: {NAME: {…}}")
	}
	// Each worker gets a copy of the defaults.
	if used := submittedBudget - reader.budget; len(named) > maxApplied || values["defaults"] != nil && used*len(named) > 25*submittedBudget {
		return nil, errors.New(name + ": it holds too many workers and defaults; apply fewer at a time")
	}
	workers := map[string]Worker{}
	for name, own := range named {
		w := DefaultWorker()
		w.Module = Managed
		if err := assign(&w, values["defaults"], own); err != nil {
			return nil, err
		}
		workers[name] = w
	}
	return workers, nil
}

// Parse sets the fields of a Worker or a Tenant that a YAML or JSON text names.
func Parse[T Worker | Tenant](name string, text []byte, target *T) error {
	values, err := (&layer{name: name, budget: fileBudget}).parse(text, reflect.TypeFor[T]())
	if err != nil {
		return err
	}
	base, err := (&layer{name: name, budget: fileBudget}).parse(Text(*target), reflect.TypeFor[T]())
	if err != nil {
		return err
	}
	var merged T // not target itself, whose lists would be overwritten and not replaced
	if err := assign(&merged, base, values); err != nil {
		return err
	}
	*target = merged
	return nil
}
