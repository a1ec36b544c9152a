package config

import (
	"fmt"
	"log/slog"
	"math"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// A Path names a file or a folder. In a config file it is relative to that file.
type Path string

// A Size is a number of bytes.
type Size int64

func (s Size) String() string {
	return strings.ReplaceAll(strings.Replace(humanize.IBytes(uint64(s)), ".0 ", "", 1), " ", "")
}

// ParseSize reads a size with its unit, such as 128MiB.
func ParseSize(text string) (Size, error) {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		return 0, fmt.Errorf("%q has no unit; write %sMiB", text, text)
	}
	n, err := humanize.ParseBytes(text)
	if err != nil || n > math.MaxInt64 || strings.Contains(text, ",") { // the library would read 1,5 as 15
		return 0, fmt.Errorf("%q is not a size; write it like 128MiB", text)
	}
	return Size(n), nil
}

// ParseDuration reads a duration with its unit, such as 30s, 1h30m or 7d.
func ParseDuration(text string) (time.Duration, error) {
	plain := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if n, err := strconv.ParseFloat(plain, 64); err == nil && n > 0 {
		return 0, fmt.Errorf("%q has no unit; write %ss", text, plain)
	}
	scale := time.Duration(1)
	if days, found := strings.CutSuffix(plain, "d"); found && strings.Trim(days, "0123456789.") == "" {
		plain, scale = days+"h", 24
	}
	d, err := time.ParseDuration(plain)
	if err != nil || d < 0 || d > math.MaxInt64/scale {
		return 0, fmt.Errorf("%q is not a duration; write it like 500ms, 30s, 10m, 1h or 7d", text)
	}
	return d * scale, nil
}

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
func (s *source) parseValue(text string, t reflect.Type) (any, error) {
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
	case Path:
		if text == "" || filepath.IsAbs(text) {
			return Path(text), nil
		}
		return Path(filepath.Join(s.folder, text)), nil
	}
	return text, nil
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
