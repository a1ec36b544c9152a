package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

// A layer is a file, an environment variable or a flag. It checks its settings against the types of
// Config before they are merged, so that an error can say where it was made. It works on the text of
// each value: YAML's own typing would turn the version 1.10 into 1.1.
type layer struct {
	name    string
	folder  string // that paths are relative to
	budget  int    // how many more values it may hold; aliases count each time that they are used
	purpose Purpose
	lookup  func(string) (string, bool) // for ${NAME}; nil leaves it as text
}

func (s *layer) errorAt(node *yaml.Node, path []string, err error) error {
	where := s.name
	if node.Line > 0 {
		where += ":" + strconv.Itoa(node.Line)
	}
	if len(path) > 0 {
		where += ": " + strings.Join(path, ".")
	}
	return fmt.Errorf("%s: %w", where, err)
}

// How many values a layer may hold. Long ones count as many.
const (
	fileBudget      = 1_000_000
	submittedBudget = 20_000
)

// off is the value of a feature that is switched off.
type off struct{}

// read returns the setting at path as maps, lists and typed values, or nil if it is left empty.
func (s *layer) read(node *yaml.Node, path []string, t reflect.Type, tag reflect.StructTag) (any, error) {
	node, err := s.enter(node, 1)
	if err != nil {
		return nil, err
	}
	switch {
	case node.Tag == "!!null":
		return nil, nil
	case t.Kind() == reflect.Pointer && node.Kind == yaml.ScalarNode: // a feature that is switched on or off whole
		if on, err := parseBool(node.Value); err == nil {
			return map[bool]any{true: map[string]any{}, false: off{}}[on], nil
		}
		return s.readKeys(node, path, t.Elem())
	case t.Kind() == reflect.Pointer:
		return s.readKeys(node, path, t.Elem())
	case t.Kind() == reflect.Struct || t.Kind() == reflect.Map:
		return s.readKeys(node, path, t)
	case t.Kind() == reflect.Slice:
		return s.readList(node, path, t.Elem())
	case node.Kind != yaml.ScalarNode:
		return nil, s.errorAt(node, path, fmt.Errorf("takes one value, not a list or keys"))
	}
	value, err := s.readText(node.Value, t, tag)
	if err != nil {
		return nil, s.errorAt(node, path, err)
	}
	return value, nil
}

func (s *layer) readText(text string, t reflect.Type, tag reflect.StructTag) (_ any, err error) {
	if s.lookup != nil {
		if text, err = expand(text, s.lookup); err != nil {
			return nil, err
		}
	}
	if choices := strings.Fields(tag.Get("oneof")); len(choices) > 0 {
		if !slices.Contains(choices, canonical(text)) {
			return nil, fmt.Errorf("%q is not one of %s", text, strings.Join(choices, ", "))
		}
		text = canonical(text)
	}
	return s.parseValue(text, t)
}

// enter follows an alias, and charges the budget for so many values.
func (s *layer) enter(node *yaml.Node, values int) (*yaml.Node, error) {
	for node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if s.budget -= values + len(node.Value)/64; s.budget < 0 {
		return nil, s.errorAt(node, nil, errors.New("it holds too many values"))
	}
	return node, nil
}

// gather adds the keys of a mapping that children lacks, and then those that it merges with <<. The
// library's own way compares each key with every other, and words an error for each pair that is equal.
func (s *layer) gather(mapping *yaml.Node, path []string, children map[string]*yaml.Node) error {
	lines := map[string]int{}
	var merged []*yaml.Node
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, err := s.enter(pair[0], 0)
		switch first, repeated := lines[pair[0].Value]; {
		case err != nil:
			return err
		case key.Kind != yaml.ScalarNode:
			return s.errorAt(key, path, errors.New("a key is one value, not a list or keys"))
		case repeated:
			return s.errorAt(key, path, fmt.Errorf("the key %.100q is already defined at line %d", key.Value, first))
		case key.Tag == "!!merge" && pair[1].Kind == yaml.SequenceNode:
			merged = pair[1].Content
		case key.Tag == "!!merge":
			merged = pair[1:]
		case children[key.Value] == nil:
			children[key.Value] = pair[1]
		}
		lines[pair[0].Value] = key.Line
	}
	for _, other := range merged {
		const mergeCost = 5 // which also bounds a mapping that merges itself
		other, err := s.enter(other, mergeCost+len(cmp.Or(other.Alias, other).Content)/2)
		if err == nil && other.Kind != yaml.MappingNode {
			err = s.errorAt(other, path, errors.New("<< takes keys, or a list of sets of them"))
		}
		if err == nil {
			err = s.gather(other, path, children)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readList takes one item as a list of one.
func (s *layer) readList(node *yaml.Node, path []string, item reflect.Type) (any, error) {
	items := node.Content
	if node.Kind != yaml.SequenceNode {
		items = []*yaml.Node{node}
	}
	list := []any{}
	for i, child := range items {
		value, err := s.read(child, append(path, strconv.Itoa(i)), item, "")
		if err != nil {
			return nil, err
		}
		if value != nil {
			list = append(list, value)
		}
	}
	return list, nil
}

func (s *layer) readKeys(node *yaml.Node, path []string, t reflect.Type) (any, error) {
	if node.Kind != yaml.MappingNode {
		example := "NAME"
		if t.Kind() == reflect.Struct {
			example = t.Field(0).Tag.Get("koanf")
		}
		return nil, s.errorAt(node, path, fmt.Errorf("takes keys, such as {%s: …}", example))
	}
	children := map[string]*yaml.Node{}
	if err := s.gather(node, path, children); err != nil {
		return nil, err
	}
	values := map[string]any{}
	for _, written := range slices.Sorted(maps.Keys(children)) {
		child, key := children[written], written
		field := reflect.StructField{}
		if t.Kind() == reflect.Map {
			field.Type = t.Elem()
		} else if key, field = canonical(written), keys(t)[canonical(written)]; field.Type == nil {
			return nil, s.errorAt(keyNode(node, written), append(path, written), unknownKey(written, t))
		}
		if _, repeated := values[key]; repeated {
			return nil, s.errorAt(child, append(path, key), fmt.Errorf("given twice, in different spellings"))
		}
		if !s.purpose.needs(field) {
			continue
		}
		value, err := s.read(child, append(path, key), field.Type, field.Tag)
		if err != nil {
			return nil, err
		}
		switch {
		case value == off{}:
			values[key] = nil // which replaces what defaults say
		case value != nil:
			values[key] = value
		case t.Kind() == reflect.Map && field.Type.Kind() == reflect.Struct:
			values[key] = map[string]any{}
		case t.Kind() == reflect.Map:
			values[key] = ""
		}
	}
	return values, nil
}

// keyNode returns the node of a key, whose line is the one to show.
func keyNode(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i]
		}
	}
	return mapping
}

// canonical forgives letter case, and a hyphen for an underscore.
func canonical(word string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(word)), "-", "_")
}

func keys(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for field := range t.Fields() {
		if key := field.Tag.Get("koanf"); key != "-" {
			fields[key] = field
		}
	}
	return fields
}

func unknownKey(written string, t reflect.Type) error {
	if _, ok := keys(reflect.TypeFor[Worker]())[canonical(written)]; ok && t == reflect.TypeFor[Config]() {
		return fmt.Errorf("unknown key here; did you mean defaults.%[1]s or workers.NAME.%[1]s?", canonical(written))
	}
	nearest, _ := Nearest(canonical(written), slices.Sorted(maps.Keys(keys(t))))
	return fmt.Errorf("unknown key; did you mean %s?", nearest)
}

// Nearest returns the candidate that is most like word, and whether it is near enough to have been meant.
// There must be one.
func Nearest(word string, candidates []string) (nearest string, near bool) {
	word = word[:min(len(word), 100)]
	distance := func(candidate string) int {
		d := 2 * levenshtein.ComputeDistance(word, candidate)
		if d == 4 && len(word) == len(candidate) && strings.Trim(word, candidate) == "" {
			return 2 // two letters swapped are one slip
		}
		if len(word) > 2 && len(candidate) > 2 && (strings.Contains(candidate, word) || strings.Contains(word, candidate)) {
			return min(d, 3)
		}
		return d
	}
	nearest = slices.MinFunc(candidates, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
	return nearest, distance(nearest) <= max(3, len(word)*2/3) // a slip in three letters
}
