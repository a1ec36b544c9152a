package main

import (
	"fmt"
	"io"
	"text/tabwriter"
)

// report prints a column for each round, and reports whether every promise held.
func report(out io.Writer, results []result) bool {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, r := range results {
		fmt.Fprintf(table, "\t%s", r.broker)
	}
	fmt.Fprintln(table, "\tall")
	row := func(name string, of func(*result) int) {
		fmt.Fprint(table, name)
		sum := 0
		for i := range results {
			sum += of(&results[i])
			fmt.Fprintf(table, "\t%d", of(&results[i]))
		}
		fmt.Fprintf(table, "\t%d\n", sum)
	}
	row("confirmed", func(r *result) int { return r.confirmed })
	row("  with an output", func(r *result) int { return r.outputs })
	row("  dead letters", func(r *result) int { return r.deadLetters })
	row("  deleted with their queue", func(r *result) int { return r.forfeited })
	for _, kind := range breaches {
		row(string(kind), func(r *result) int { return len(r.breaches[kind]) })
	}
	row("duplicates", func(r *result) int { return r.duplicates })
	row("  from a further run", func(r *result) int { return r.reruns })
	row("faults", func(r *result) (n int) {
		for _, count := range r.faults {
			n += count
		}
		return n
	})
	for _, f := range faults {
		row("  "+f.name, func(r *result) int { return r.faults[f.name] })
	}
	fmt.Fprint(table, "seconds")
	for _, r := range results {
		fmt.Fprintf(table, "\t%.0f", r.took.Seconds())
	}
	fmt.Fprintln(table)
	table.Flush()

	held := true
	for _, r := range results {
		for _, why := range r.skipped {
			fmt.Fprintf(out, "SKIPPED on %s: %s\n", r.broker, why)
		}
		for _, problem := range r.problems() {
			held = false
			fmt.Fprintf(out, "%s: %s\n", r.broker, problem)
		}
	}
	return held
}

// problems lists what ended the round, and the first few breaches of each kind.
func (r *result) problems() (problems []string) {
	if r.err != nil {
		problems = append(problems, r.err.Error())
	}
	for _, kind := range breaches {
		for _, detail := range r.breaches[kind][:min(len(r.breaches[kind]), 5)] {
			problems = append(problems, fmt.Sprintf("%s: %s", kind, detail))
		}
	}
	return problems
}
