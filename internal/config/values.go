package config

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A Path names a file or a folder. In a config file it is relative to that file.
type Path string

// A Module says where a worker's module comes from: a path, an oci:// address, or Managed.
type Module string

// Managed is a module that is deployed, and kept in the state store.
const Managed Module = "managed"

// IsOCI reports whether it is an address in a registry.
func (m Module) IsOCI() bool { return strings.HasPrefix(string(m), "oci://") }

// IsPath reports whether it is a file.
func (m Module) IsPath() bool { return m != Managed && !m.IsOCI() }

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}

// parseValue turns text into a setting of the given type.
func (s *layer) parseValue(text string, t reflect.Type) (any, error) {
	trimmed := strings.TrimSpace(text)
	switch reflect.Zero(t).Interface().(type) {
	case time.Duration:
		return ParseDuration(trimmed)
	case Size:
		return ParseSize(trimmed)
	case bool:
		return parseBool(trimmed)
	case slog.Level:
		var level slog.Level
		if level.UnmarshalText([]byte(trimmed)) != nil {
			return nil, fmt.Errorf("%q is not one of debug, info, warn, error", text)
		}
		return level, nil
	case int:
		n, err := strconv.ParseUint(trimmed, 10, 31)
		if err != nil {
			return nil, fmt.Errorf("%q is not a whole number from 0 to %d", text, math.MaxInt32)
		}
		return int(n), nil
	case DLQ:
		if on, err := parseBool(trimmed); err == nil {
			return map[bool]DLQ{false: NoDLQ}[on], nil
		}
		return DLQ(text), nil
	case Rate:
		return ParseRate(trimmed)
	case Share:
		return ParseShare(trimmed)
	case Cores:
		return parseCores(trimmed)
	case Window:
		_, _, err := Window(trimmed).parse()
		return Window(trimmed), err
	case Module:
		switch {
		case strings.EqualFold(trimmed, string(Managed)):
			return Managed, nil
		case Module(trimmed).IsOCI():
			return Module(trimmed), nil
		case strings.Contains(text, "://"):
			return nil, errors.New("the only kind of address is oci://")
		}
		return Module(s.resolve(text)), nil
	case Path:
		return Path(s.resolve(text)), nil
	}
	return text, nil
}

func (s *layer) resolve(path string) string {
	if path == "" || filepath.IsAbs(path) || s.folder == "" || s.folder == "." {
		return path
	}
	return filepath.Join(s.folder, path)
}

var reference = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*)(:-[^}]*)?\}`)

// expand replaces ${NAME} and ${NAME:-DEFAULT} from the environment, and $${ with ${.
func expand(text string, lookup func(string) (string, bool)) (expanded string, err error) {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		parts := reference.FindStringSubmatch(match)
		if parts[1] == "" {
			return "${"
		}
		value, set := lookup(parts[1])
		if value == "" && parts[2] != "" {
			return parts[2][2:]
		}
		if !set && err == nil {
			err = fmt.Errorf("the environment variable %s is not set", parts[1])
		}
		return value
	}), err
}
