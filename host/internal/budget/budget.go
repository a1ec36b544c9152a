// Package budget shares a quantity, such as memory, among messages that wait their turn for it.
package budget

import (
	"slices"
	"sync"
)

// Budget is a quantity. Its zero value has no bound. Unlike a semaphore it can be resized, and lets a
// holder give a part back for a while and then come before everyone new.
type Budget struct {
	mu    sync.Mutex
	total int64
	used  int64
	// Each claim is served as soon as it fits, oldest first. One that does not fit holds up nobody, or
	// a tenant could stop a host by asking for much.
	resuming, new []*claim
}

type claim struct {
	amount  int64
	granted chan struct{}
}

// SetTotal sets the bound; 0 is none. Those who hold more than that keep it.
func (b *Budget) SetTotal(total int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.total = total
	b.grant()
}

// Take waits for an amount. It returns false, with nothing taken, if done is closed first.
func (b *Budget) Take(amount int64, done <-chan struct{}) bool { return b.take(amount, &b.new, done) }

// TakeBack is Take for an amount that a holder has given back, while keeping the rest. If done is
// closed first the amount counts as taken, and the holder must give all back without using it.
//
// It cannot deadlock. If every holder waits here, the one that gave back last fits, since nobody has
// taken more since then; and when that one has finished, so does the one before it.
func (b *Budget) TakeBack(amount int64, done <-chan struct{}) {
	if !b.take(amount, &b.resuming, done) {
		b.Give(-amount)
	}
}

func (b *Budget) take(amount int64, line *[]*claim, done <-chan struct{}) bool {
	b.mu.Lock()
	if b.fits(amount) {
		b.used += amount
		b.mu.Unlock()
		return true
	}
	c := &claim{amount, make(chan struct{})}
	*line = append(*line, c)
	b.mu.Unlock()
	select {
	case <-c.granted:
		return true
	case <-done:
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.Index(*line, c); i >= 0 {
		*line = slices.Delete(*line, i, i+1)
	} else {
		b.used -= amount
	}
	b.grant()
	return false
}

// Give returns an amount.
func (b *Budget) Give(amount int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used -= amount
	b.grant()
}

// fits lets an amount above a lowered total have the budget to itself.
func (b *Budget) fits(amount int64) bool {
	return b.total == 0 || b.used == 0 || b.used+amount <= b.total
}

func (b *Budget) grant() {
	granted := func(c *claim) bool {
		fits := b.fits(c.amount)
		if fits {
			b.used += c.amount
			close(c.granted)
		}
		return fits
	}
	b.resuming = slices.DeleteFunc(b.resuming, granted)
	b.new = slices.DeleteFunc(b.new, granted)
}
