package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/knadh/koanf/providers/confmap"
	"github.com/knadh/koanf/v2"
	"go.yaml.in/yaml/v3"
)

// DefaultFile is read if it is there, when no other is named.
const DefaultFile = "wasmworker.yaml"

const (
	envPrefix   = "WASMWORKER_"
	maxFileSize = 16 << 20
	delimiter   = "\x00" // names of workers, variables and folders may hold dots
)

// Sources are what a config is made from. Each beats those before it.
type Sources struct {
	File    string   // "" is DefaultFile, which may be missing
	Environ []string // as from os.Environ
	Flags   []Flag
	// Only, if set, is the name of the one worker that Flags describe. The file's workers are left out.
	Only string
	For  Purpose
}

// A Purpose says how much of the file is needed. The rest is not read, so a command works in a shell
// that lacks the host's secrets, and can ask a host what is wrong with a file that it has refused.
type Purpose int

// The purposes, from the one that needs most.
const (
	Running     Purpose = iota
	Queues              // leaves out the settings tagged for:"running"
	FindingHost         // also leaves out those tagged for:"queues"
)

func (p Purpose) needs(field reflect.StructField) bool {
	least, tagged := map[string]Purpose{"running": Running, "queues": Queues}[field.Tag.Get("for")]
	return !tagged || p <= least
}

// A Flag gives one setting.
type Flag struct {
	Name  string // for errors
	Path  []string
	Value string
}

// Load reads and checks a config.
func Load(from Sources) (*Config, error) {
	k := koanf.New(delimiter)
	file := cmp.Or(from.File, DefaultFile)
	c := &Config{
		Broker:       Broker{Declare: true},
		DataDir:      Path(filepath.Join(filepath.Dir(file), ".wasmworker")),
		HTTP:         HTTP{Listen: "127.0.0.1:9470"},
		DrainTimeout: 30 * time.Second,
		Defaults:     DefaultWorker(),
	}
	switch err := loadFile(k, file, from); {
	case err == nil:
		c.File = file
	case from.File != "" || !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}
	if from.Only != "" {
		k.Delete("workers")
		_ = k.Set("workers", map[string]any{from.Only: map[string]any{}}) // only a strict merge can fail
	}
	flags := append(fromEnviron(from.Environ, k), from.Flags...)
	for _, flag := range flags {
		if err := loadFlag(k, flag); err != nil {
			return nil, err
		}
	}
	if err := c.fill(k); err != nil {
		return nil, err
	}
	if err := c.check(); err != nil {
		return nil, blame(err, flags, c.File)
	}
	return c, nil
}

// blame adds to an error that starts with the path of a setting where that setting came from.
func blame(err error, flags []Flag, file string) error {
	setting, _, _ := strings.Cut(err.Error(), ": ")
	for _, flag := range slices.Backward(flags) {
		if canonical(strings.Join(flag.Path, ".")) == canonical(setting) {
			return fmt.Errorf("%s: %w", flag.Name, err)
		}
	}
	if file == "" {
		return err
	}
	return fmt.Errorf("%s: %w", file, err)
}

func (c *Config) fill(k *koanf.Koanf) error {
	workers, _ := k.Get("workers").(map[string]any)
	tenants, _ := k.Get("tenants").(map[string]any)
	k.Delete("workers")
	k.Delete("tenants")
	if err := k.Unmarshal("", c); err != nil {
		return err
	}
	c.Tenants = map[string]Tenant{}
	for name, own := range tenants {
		t := DefaultTenant()
		if err := assign(&t, own); err != nil {
			return err
		}
		c.Tenants[name] = t
	}
	if c.Broker.URL == nil {
		c.Broker.URL = []string{Embedded}
	}
	c.Workers = map[string]Worker{}
	for name, own := range workers {
		w := DefaultWorker()
		if err := assign(&w, k.Get("defaults"), own); err != nil {
			return err
		}
		c.Workers[name] = w
	}
	return nil
}

// assign sets the fields of a struct that the layers name. A later layer beats an earlier one.
func assign(target any, layers ...any) error {
	k := koanf.New(delimiter)
	for _, values := range layers {
		if err := merge(k, values); err != nil {
			return err
		}
	}
	return k.Unmarshal("", target)
}

func merge(k *koanf.Koanf, values any) error {
	keyed, _ := values.(map[string]any)
	return k.Load(confmap.Provider(keyed, ""), nil)
}

func loadFile(k *koanf.Koanf, file string, from Sources) error {
	f, err := os.Open(file)
	if err != nil {
		return fmt.Errorf("cannot read the config: %w", err)
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err != nil {
		return fmt.Errorf("cannot read the config: %w", err)
	}
	s := &layer{name: file, budget: fileBudget, folder: filepath.Dir(file), purpose: from.For, lookup: func(name string) (string, bool) {
		for _, entry := range slices.Backward(from.Environ) {
			if value, found := strings.CutPrefix(entry, name+"="); found {
				return value, true
			}
		}
		return "", false
	}}
	values, err := s.parse(text, reflect.TypeFor[Config]())
	if err != nil {
		return err
	}
	return merge(k, values)
}

// parse reads a YAML document of the given type.
func (s *layer) parse(text []byte, t reflect.Type) (values any, err error) {
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("%s: larger than %s", s.name, Size(maxFileSize))
	}
	for documents := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s: %s%s", s.name, strings.TrimPrefix(err.Error(), "yaml: "), syntaxHint(text))
		}
		more, err := s.read(document.Content[0], nil, t, "")
		switch {
		case err != nil:
			return nil, err
		case more != nil && values != nil:
			return nil, s.errorAt(&document, nil, errors.New("a second YAML document starts here; remove the ---"))
		case more != nil:
			values = more
		}
	}
}

// syntaxHint names the slips that YAML's own errors do not.
func syntaxHint(text []byte) string {
	for line := range bytes.Lines(text) {
		if bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")) {
			return "; indent with spaces, not tabs"
		}
		if bytes.HasPrefix(line, []byte("```")) {
			return "; remove the ``` lines that were copied with it"
		}
		if bytes.ContainsRune(line, '\u00a0') {
			return "; it has a non-breaking space, as text copied from a page can; type a plain one"
		}
		if open := bytes.IndexAny(line, "[{"); open >= 0 && bytes.Contains(line[open:], []byte("${")) {
			return `; inside [ ] or { }, put "${NAME}" in quotes`
		}
	}
	return ""
}
