package main

import (
	"fmt"
	"os"
	"runtime/pprof"
)

// profiled runs the program under a CPU profile. The flag -profile lays this file over cmd/wasmworker.
func profiled(program func() int) int {
	file, err := os.Create(fmt.Sprintf("%s/%d.pprof", os.Getenv("BENCH_PROFILES"), os.Getpid()))
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	if err != nil {
		panic(err)
	}
	defer pprof.StopCPUProfile()
	return program()
}
