// Package rig is what the benchmark programs share: giving up, printing, building guests and reading
// what a process has used.
package rig

import (
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// Check ends the program at an error. A figure that was taken after one would mean nothing.
func Check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Must is Check for a call that also returns a value.
func Must[T any](value T, err error) T {
	Check(err)
	return value
}

// Table aligns rows, and prints them at Flush.
type Table struct{ *tabwriter.Writer }

// NewTable returns a table on stdout.
func NewTable() Table { return Table{tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)} }

// Row adds cells that are separated by tabs.
func (t Table) Row(format string, args ...any) { fmt.Fprintf(t, format+"\n", args...) }

// Met is the last cell of a row that has a target.
func Met(ok bool) string {
	if ok {
		return "met"
	}
	return "MISSED"
}

// Median is the mean of the middle two of an even number of values.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// CPU returns the seconds that a process has computed for, or 0 where there is no /proc.
func CPU(pid int) (seconds float64) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if fields := strings.Fields(string(stat)); len(fields) > 14 {
		seconds = (Must(strconv.ParseFloat(fields[13], 64)) + Must(strconv.ParseFloat(fields[14], 64))) / 100
	}
	return seconds
}

// Peak returns the most MiB that a running process has had resident, or 0 where there is no /proc.
func Peak(pid int) float64 { return mebibytes(pid, "VmHWM:") }

// Resident is like Peak, for now.
func Resident(pid int) float64 { return mebibytes(pid, "VmRSS:") }

func mebibytes(pid int, field string) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), field)
	var kib float64
	_, _ = fmt.Sscan(rest, &kib)
	return kib / 1024
}
