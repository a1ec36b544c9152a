package nats

import "time"

// Hurry makes a lease last about this long.
func (b *Broker) Hurry(lease time.Duration) {
	b.timing = timing{beat: lease / 15, silence: lease * 2 / 3, lease: lease, standby: 20 * time.Millisecond}
}

// KeptLanes is how many queues a publisher remembers at the least.
const KeptLanes = keptLanes

// Lanes is how many it remembers now. No publication may be under way.
func (b *Broker) Lanes() int { return len(b.publisher.lanes) }
