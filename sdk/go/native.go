//go:build !wasip1

package wasmworker

// prepare has no snapshot to prepare in a native test.
func prepare() {}
