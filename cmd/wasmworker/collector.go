package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// leastGarbage may gather between two collections. A host's live heap is a few megabytes, so a busy one
// would otherwise collect dozens of times a second. Go has a setting only for a share of the heap.
const leastGarbage = 32 << 20

// spaceCollections sets that share now, and again after each collection. A heap of leastGarbage or
// more has Go's default, and GOMEMLIMIT still holds.
func spaceCollections() {
	sizes := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(sizes)
	// The runtime takes any heap to be at least 4 MiB.
	live := max(sizes[0].Value.Uint64()+sizes[1].Value.Uint64(), 4<<20)
	debug.SetGCPercent(int(max(100*leastGarbage/live, 100)))
	runtime.AddCleanup(new(*byte), func(struct{}) { spaceCollections() }, struct{}{})
}
