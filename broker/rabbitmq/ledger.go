package rabbitmq

import "slices"

// ledger gathers the acknowledgements of one channel. A multiple-ack covers every earlier tag, even
// one that the caller never saw, so it is sent only for an unbroken run of acknowledged tags.
type ledger struct {
	top     uint64   // the highest tag that is accounted for
	open    []uint64 // the tags up to top that the broker still waits for, ascending
	pending []uint64 // to be acknowledged
}

func (l *ledger) extend(tag uint64) {
	for l.top < tag {
		l.top++
		l.open = append(l.open, l.top)
	}
}

// unsettled counts the tags from first to last that the broker still waits for.
func (l *ledger) unsettled(first, last uint64) int {
	l.extend(last)
	i, _ := slices.BinarySearch(l.open, first)
	return len(l.open) - i
}

// strike takes out a tag that is settled in some other way, and reports whether it was open.
func (l *ledger) strike(tag uint64) bool {
	l.extend(tag)
	i, found := slices.BinarySearch(l.open, tag)
	if found {
		l.open = slices.Delete(l.open, i, i+1)
	}
	return found
}

// flush sends the run of pending tags that starts at the oldest open one, and with singles the rest
// too, in ascending order. A tag that is not open is dropped,
// since the broker would close the channel for it.
func (l *ledger) flush(singles bool, ack func(tag uint64, multiple bool)) {
	if len(l.pending) == 0 {
		return
	}
	slices.Sort(l.pending)
	l.extend(l.pending[len(l.pending)-1])
	rest, run := l.pending, 0
	for len(rest) > 0 && (run == len(l.open) || rest[0] <= l.open[run]) {
		if run < len(l.open) && rest[0] == l.open[run] {
			run++
		}
		rest = rest[1:]
	}
	if run > 0 {
		ack(l.open[run-1], true)
		l.open = slices.Delete(l.open, 0, run)
	}
	if singles && len(rest) > 0 {
		from, _ := slices.BinarySearch(l.open, rest[0])
		kept := l.open[:from]
		for _, tag := range l.open[from:] {
			for len(rest) > 0 && rest[0] < tag {
				rest = rest[1:]
			}
			if len(rest) > 0 && rest[0] == tag {
				ack(tag, false)
			} else {
				kept = append(kept, tag)
			}
		}
		l.open, rest = kept, nil
	}
	l.pending = append(l.pending[:0], rest...)
}
