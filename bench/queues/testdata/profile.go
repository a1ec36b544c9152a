package main

import (
	"fmt"
	"os"
	"runtime/pprof"
)

// profiled runs the program under a CPU profile, and then writes what it has allocated. The flag -profile lays
// this file over cmd/wasmworker.
func profiled(program func() int) int {
	create := func(kind string) *os.File {
		file, err := os.Create(fmt.Sprintf("%s/%d.%s", os.Getenv("BENCH_PROFILES"), os.Getpid(), kind))
		if err != nil {
			panic(err)
		}
		return file
	}
	defer pprof.Lookup("allocs").WriteTo(create("allocs"), 0)
	if err := pprof.StartCPUProfile(create("pprof")); err != nil {
		panic(err)
	}
	defer pprof.StopCPUProfile()
	return program()
}
