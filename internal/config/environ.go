package config

import (
	"reflect"
	"slices"
	"strings"

	"github.com/knadh/koanf/v2"
	"go.yaml.in/yaml/v3"
)

// fromEnviron finds the variables that are settings: WASMWORKER_BROKER__URL is broker.url. Others
// with the prefix are left alone, since Kubernetes makes some for a service of that name.
func fromEnviron(environ []string, k *koanf.Koanf) (flags []Flag) {
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		rest, found := strings.CutPrefix(name, envPrefix)
		path := strings.Split(rest, "__")
		if _, known := keys(reflect.TypeFor[Config]())[canonical(rest)]; !found || value == "" || len(path) == 1 && !known {
			continue
		}
		if section := canonical(path[0]); (section == "workers" || section == "tenants") && len(path) > 1 {
			path[1] = strings.ToLower(path[1])
			for _, name := range k.MapKeys(section) {
				if strings.ReplaceAll(canonical(name), ".", "_") == path[1] {
					path[1] = name
				}
			}
		}
		flags = append(flags, Flag{Name: name, Path: path, Value: value})
	}
	return flags
}

func loadFlag(k *koanf.Koanf, flag Flag) error {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: flag.Value}
	if canonical(strings.Join(flag.Path, ".")) == "broker.url" && strings.Contains(flag.Value, ",") {
		node = &yaml.Node{Kind: yaml.SequenceNode}
		for _, url := range splitURLs(flag.Value) {
			node.Content = append(node.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: url})
		}
	}
	for _, key := range slices.Backward(flag.Path) {
		node = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{{Kind: yaml.ScalarNode, Tag: "!!str", Value: key}, node}}
	}
	values, err := (&layer{name: flag.Name, budget: fileBudget}).read(node, nil, reflect.TypeFor[Config](), "")
	if err != nil {
		return err
	}
	return merge(k, values)
}

// splitURLs splits at the commas that come before a scheme; others may be in a password.
func splitURLs(list string) (urls []string) {
	for part := range strings.SplitSeq(list, ",") {
		if len(urls) == 0 || Kind(strings.TrimSpace(part)) != "" {
			urls = append(urls, strings.TrimSpace(part))
		} else {
			urls[len(urls)-1] += "," + part
		}
	}
	return urls
}
