//go:build !wasip1

package hostcall

// Host is set by wasmworkertest while it runs a message.
var Host Calls
