package rabbitmq

import "time"

// An exclusive subscription's prefetch is a count that cannot change, so the broker may send gigabytes
// faster than the caller can put them away. A brake holds the connection's reader back meanwhile. It lets go
// of a caller that has stopped taking any, since other channels and this one's answers use the connection too.
const (
	brakeBytes    = 16 << 20
	brakePatience = 200 * time.Millisecond
)

type brake struct {
	waiting func() int // how many deliveries the caller has yet to take
	total   int        // how many have come
	taken   int        // how many the caller had taken at the last look
	moved   time.Time  // when that last rose, or few were waiting
}

// apply is called with each batch that has come. It waits for no more than that many to be taken, so
// the backlog stops growing and the reader keeps moving.
func (b *brake) apply(messages, bytes int) {
	b.total += messages
	for most := max(brakeBytes/(1+bytes/messages), 2, b.waiting()-messages); ; time.Sleep(time.Millisecond) {
		waiting := b.waiting()
		if taken := b.total - waiting; taken > b.taken || waiting <= most {
			b.taken, b.moved = taken, time.Now()
		}
		if waiting <= most || time.Since(b.moved) > brakePatience {
			return
		}
	}
}
