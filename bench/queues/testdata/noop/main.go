// Noop acknowledges every message, on the Go SDK.
package main

import wasmworker "github.com/wasmworker/wasmworker/sdk/go"

func init() { wasmworker.Handle(func(*wasmworker.Message, []byte) error { return nil }) }

func main() {}
