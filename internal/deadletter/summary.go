package deadletter

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
)

// Group is the letters that failed for one cause.
type Group struct {
	Key    string `json:"key"` // for [Selector.Group]
	Reason string `json:"reason"`
	// Description has # for the numbers and ids, unless all of the letters have the same.
	Description string    `json:"description"`
	Module      string    `json:"module"`
	Count       int       `json:"count"`
	First       time.Time `json:"first,omitzero"`
	Last        time.Time `json:"last,omitzero"`
	ExampleID   string    `json:"example_id"` // of the oldest
}

// MaxGroups is the most groups in a summary. Where there would be more, they are told apart by less:
// by the first words of the description, then by reason and module, then by reason.
const MaxGroups = 1000

// Summary groups the selected letters by reason, description and module, largest group first.
func (q Queue) Summary(ctx context.Context, selector Selector) ([]Group, error) {
	f, err := q.filter(selector)
	if err != nil {
		return nil, err
	}
	t := &tally{groups: map[cause]*Group{}}
	if f.Limit == 0 {
		err = q.look(ctx, f, func(s *sighting) error {
			t.add(&s.failure, s.id)
			return nil
		})
	} else {
		err = q.List(ctx, selector, func(l *Letter) error {
			t.add(&failure{reason: l.Reason, description: l.Description, module: l.Module, at: l.FailedAt}, func() string { return l.ID })
			return nil
		})
	}
	if err != nil {
		return nil, err
	}
	return t.sorted(), nil
}

// A tally's result does not depend on the order in which it is given the letters.
type tally struct {
	detail detail
	groups map[cause]*Group
}

func (t *tally) add(f *failure, id func() string) {
	c := causeOf(f).at(t.detail)
	one := Group{Description: clip(f.description, maxPattern), Count: 1, First: f.at, Last: f.at}
	if g := t.groups[c]; g == nil || compareFirst(f.at, g.First) <= 0 {
		one.ExampleID = clip(id(), maxExampleID)
	}
	t.merge(c, one)
	for len(t.groups) > MaxGroups {
		finer := t.groups
		t.detail, t.groups = t.detail+1, map[cause]*Group{}
		for c, g := range finer {
			t.merge(c.at(t.detail), *g)
		}
	}
}

// maxExampleID keeps a summary small, whatever an envelope calls its id.
const maxExampleID = 1024

func (t *tally) merge(c cause, more Group) {
	g := t.groups[c]
	if g == nil {
		t.groups[c] = new(more)
		return
	}
	g.Count += more.Count
	if g.Description != more.Description {
		g.Description = ""
	}
	if cmp.Or(compareFirst(more.First, g.First), strings.Compare(more.ExampleID, g.ExampleID)) < 0 {
		g.First, g.ExampleID = more.First, more.ExampleID
	}
	if more.Last.After(g.Last) {
		g.Last = more.Last
	}
}

// compareFirst puts an unknown time last, so that it hides no known one.
func compareFirst(a, b time.Time) int {
	if a.IsZero() != b.IsZero() {
		return b.Compare(a)
	}
	return a.Compare(b)
}

func (t *tally) sorted() []Group {
	groups := make([]Group, 0, len(t.groups))
	for c, g := range t.groups {
		g.Key, g.Reason, g.Module, g.Description = c.key(t.detail), c.reason, c.module, cmp.Or(g.Description, c.pattern)
		groups = append(groups, *g)
	}
	slices.SortFunc(groups, func(a, b Group) int {
		return cmp.Or(b.Count-a.Count, compareFirst(a.First, b.First), strings.Compare(a.Key, b.Key))
	})
	return groups
}
