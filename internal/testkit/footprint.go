package testkit

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
)

// Footprint is what a process holds.
type Footprint struct {
	Resident, Heap                    int // bytes
	Mappings, Descriptors, Goroutines int
}

// MeasureFootprint collects garbage, and then measures this process. It works on Linux alone.
func MeasureFootprint() (Footprint, error) {
	runtime.GC()
	debug.FreeOSMemory()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	mappings, err1 := os.ReadFile("/proc/self/maps")
	descriptors, err2 := os.ReadDir("/proc/self/fd")
	status, err3 := os.ReadFile("/proc/self/statm")
	var size, resident int
	_, err4 := fmt.Sscan(string(status), &size, &resident)
	return Footprint{
		Resident: resident * os.Getpagesize(), Heap: int(memory.HeapAlloc),
		Mappings: bytes.Count(mappings, []byte("\n")), Descriptors: len(descriptors), Goroutines: runtime.NumGoroutine(),
	}, errors.Join(err1, err2, err3, err4)
}
