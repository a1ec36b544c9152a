package host_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/host"
)

// spinner is a handler that acknowledges an empty payload, and loops for ever on any other:
//
//	(module
//	  (memory (export "memory") 1)
//	  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
//	    (loop (br_if 0 (local.get $len)))
//	    (i32.const 1)))
const spinner = "\x00asm\x01\x00\x00\x00\x01\x06\x01\x60\x01\x7f\x01\x7f\x03\x02\x01\x00\x05\x03\x01\x00\x01" +
	"\x07\x21\x02\x06memory\x02\x00\x14wasmworker_handle_v1\x00\x00" +
	"\x0a\x0d\x01\x0b\x00\x03\x40\x20\x00\x0d\x00\x0b\x41\x01\x0b"

func Example() {
	ctx := context.Background()
	sandbox, err := host.NewRuntime(host.Options{})
	if err != nil {
		log.Fatal(err)
	}
	module, err := sandbox.Load(ctx, []byte(spinner), host.Settings{Timeout: 100 * time.Millisecond})
	if err != nil {
		log.Fatal(err)
	}
	for _, payload := range []string{"spin", ""} {
		result, err := module.Handle(ctx, &abi.Message{Payload: []byte(payload)})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s %q\n", result.Verdict, result.Description)
	}
	if err := sandbox.Close(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// crash "it did not finish within 100ms"
	// ack ""
}
