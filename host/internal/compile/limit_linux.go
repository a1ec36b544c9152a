package compile

import (
	"fmt"
	"os"
	"syscall"
)

// limitMemory has the kernel refuse this process more than that many further bytes, and choose it
// first if the machine runs out. It backs up the watch in compile, so it may fail.
func limitMemory(more int64) {
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	status, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return
	}
	var other, dataPages int64
	if _, err := fmt.Sscan(string(status), &other, &other, &other, &other, &other, &dataPages); err != nil {
		return
	}
	// Go reserves far more address space than it uses, so RLIMIT_AS would not do.
	limit := uint64(dataPages*int64(os.Getpagesize()) + more)
	_ = syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: limit, Max: limit})
}
