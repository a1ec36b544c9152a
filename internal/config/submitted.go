package config

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"time"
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

// The bounds of what a tenant submits, beside its limits.
const (
	MaxSubmission     = 256 << 10
	maxSubmittedName  = 100
	maxSubmittedItems = 100
	maxTenantTimeout  = 15 * time.Minute
)

var submittedName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

// CheckSubmitted finds what a worker that came through the API may not have, whoever sent it. It
// fills in the settings that follow from the name, and its error starts with the setting.
func (c *Config) CheckSubmitted(name string, w *Worker, t *Tenant) error {
	switch {
	case !submittedName.MatchString(name):
		return errors.New("name: it may have up to 64 letters, digits, dots, - and _")
	case w.Module.IsPath():
		return errors.New("module: a tenant's module is managed or an oci:// address, not a path on the host")
	case len(w.Files) > 0:
		return errors.New("files: a tenant cannot name folders of the host")
	case w.HTTPCA != "":
		return errors.New("http_ca: a tenant cannot name files of the host")
	case w.Tenant != "":
		return errors.New("tenant: leave it out; the token, or --tenant, says whose worker it is")
	case w.Timeout > maxTenantTimeout:
		return fmt.Errorf("timeout: a tenant's is at most %s", maxTenantTimeout)
	case len(w.Bindings) > maxSubmittedItems || len(w.Allow.Publish) > maxSubmittedItems:
		return fmt.Errorf("bindings: these, and allow.publish, are at most %d each", maxSubmittedItems)
	}
	if err := c.CheckWorker(name, w); err != nil {
		return err
	}
	for _, queue := range w.Destinations() {
		if len(queue) > maxSubmittedName {
			return fmt.Errorf("queue: %.20q… is longer than %d bytes", queue, maxSubmittedName)
		}
	}
	return t.Admit(w)
}
