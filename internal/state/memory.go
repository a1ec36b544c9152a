package state

import (
	"context"
	"maps"
	"time"
)

// Memory returns a store that lasts as long as the process.
func Memory() Store { return newBatched(&memory{records: map[string]record{}}) }

type memory struct {
	records map[string]record
	// sweepIn counts down the writes until the next sweep: as many as the last one left, so that a
	// write costs a constant share of it.
	sweepIn int
}

func (m *memory) apply(_ context.Context, calls []*call) error {
	now := time.Now()
	for _, c := range calls {
		if !c.decide(m.records[c.key].value(now)) {
			continue
		}
		if m.sweepIn--; c.value == nil {
			delete(m.records, c.key)
		} else {
			m.records[c.key] = newRecord(c.value, c.ttl, now)
		}
	}
	if m.sweepIn < 0 {
		maps.DeleteFunc(m.records, func(_ string, r record) bool { return r.value(now) == nil })
		m.sweepIn = len(m.records)
	}
	return nil
}

func (*memory) close() error { return nil }
