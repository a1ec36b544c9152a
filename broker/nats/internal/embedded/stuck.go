package embedded

import (
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

const (
	lookEvery = 5 * time.Second
	// stuckLooks counts looks and not time, so that a machine that slept is not taken for stuck.
	stuckLooks = 12
)

// exitIfStuck ends the process if its server deadlocks. It does when the disk takes only part of what a purge
// writes, and it purges by itself for each schedule that fires. Such a server cannot be stopped, and its other
// streams go on writing, so nothing short of an exit makes it safe to free the lock. To the store that is a kill,
// and another process or the next start recovers it.
func (f *Folder) exitIfStuck(in *instance) {
	// This takes the lock of each stream and of its store.
	look := func() { _, _ = in.server.Jsz(&server.JSzOptions{Accounts: true, Streams: true}) }
	if stuck(look, time.Tick(lookEvery), in.stopped) {
		f.log.Error("the embedded broker is stuck, and cannot be stopped; exiting. Check its disk, and start again", "folder", f.dir)
		os.Exit(1)
	}
}

// stuck looks at each tick, until stopped is closed or a look has not returned for stuckLooks of them.
func stuck(look func(), ticks <-chan time.Time, stopped <-chan struct{}) bool {
	returned := make(chan struct{}, 1)
	returned <- struct{}{}
	for missed := 0; missed < stuckLooks; {
		select {
		case <-stopped:
			return false
		case <-ticks:
		}
		select {
		case <-returned:
			missed = 0
			go func() {
				look()
				returned <- struct{}{}
			}()
		default:
			missed++
		}
	}
	return true
}
