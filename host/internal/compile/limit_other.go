//go:build !linux

package compile

// limitMemory does nothing here: the watch in compile is the only limit.
func limitMemory(int64) {}
