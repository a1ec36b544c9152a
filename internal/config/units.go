package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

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

// exact writes a size so that it reads back the same.
func (s Size) exact() string {
	if again, err := ParseSize(s.String()); err == nil && again == s {
		return s.String()
	}
	return fmt.Sprint(int64(s), "B")
}

// A Rate is a number of things a second.
type Rate float64

func (r Rate) String() string {
	if r > 0 && r < 1 {
		return strconv.FormatFloat(float64(r)*3600, 'f', -1, 32) + "/h"
	}
	return strconv.FormatFloat(float64(r), 'f', -1, 64) + "/s"
}

// ParseRate reads a rate such as 20/s, 100/m, 5/10s or 1000/d. 0 is no limit.
func ParseRate(text string) (Rate, error) {
	count, per, hasUnit := strings.Cut(strings.ToLower(strings.ReplaceAll(text, " ", "")), "/")
	n, ok := parseNumber(count)
	if ok && n == 0 {
		return 0, nil
	} else if ok && !hasUnit {
		return 0, fmt.Errorf("%q has no unit; write %s/s", text, count)
	}
	if short, spelt := map[string]string{"sec": "s", "second": "s", "min": "m", "minute": "m", "hour": "h", "day": "d"}[per]; spelt {
		per = short
	}
	if strings.IndexAny(per, "0123456789") != 0 {
		per = "1" + per
	}
	period, err := ParseDuration(per)
	if !ok || err != nil || period <= 0 {
		return 0, fmt.Errorf("%q is not a rate; write it like 20/s, 100/m or 1000/h", text)
	}
	return Rate(n / period.Seconds()), nil
}

// A Share is a part of a whole, from 0 to 1.
type Share float64

func (s Share) String() string { return strconv.FormatFloat(float64(s)*100, 'f', -1, 32) + "%" }

// ParseShare reads a share such as 10% or 0.1.
func ParseShare(text string) (Share, error) {
	number, percent := strings.CutSuffix(text, "%")
	n, ok := parseNumber(number)
	if percent {
		n /= 100
	}
	if !ok || n > 1 {
		return 0, fmt.Errorf("%q is not a share; write it like 10%% or 0.1", text)
	}
	return Share(n), nil
}

// Cores is an amount of CPU.
type Cores float64

func parseCores(text string) (Cores, error) {
	for _, unit := range []struct {
		suffix  string
		perCore float64
	}{{"m", 1000}, {"%", 100}, {"", 1}} {
		if number, found := strings.CutSuffix(text, unit.suffix); found {
			if n, ok := parseNumber(number); ok {
				return Cores(n / unit.perCore), nil
			}
		}
	}
	return 0, fmt.Errorf("%q is not a number of cores; write it like 0.5, 500m or 50%%", text)
}

// A Window is a number of runs, or a duration.
type Window string

// parse returns 0 runs for a window that is not set.
func (w Window) parse() (runs int, within time.Duration, err error) {
	// Of a long time, only the latest runs count: an outage must not have to outweigh all that went well.
	const mostInTime, most = 100, 10_000
	if n, err := strconv.Atoi(string(w)); w == "" || err == nil && n > 0 && n <= most {
		return n, 0, nil
	}
	if within, err = ParseDuration(string(w)); err != nil || within == 0 {
		return 0, 0, fmt.Errorf("%q is neither a number of runs, up to %d, nor a duration such as 30s", w, most)
	}
	return mostInTime, within, nil
}

func parseNumber(text string) (float64, bool) {
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return n, err == nil && n >= 0 && n < 1e12
}
