// Conformance checks an SDK, by way of a handler written on it as docs/handlers/conformance.md says.
//
//	go run ./sdk/conformance handler.wasm
//
// It prints a line for each check, and exits with 1 if any failed.
package main

import (
	"fmt"
	"log"
	"os"
	"strings"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Println("usage: conformance MODULE")
		os.Exit(2)
	}
	k, err := newKit(os.Args[1])
	if err != nil {
		log.Println(err)
		os.Exit(2)
	}
	failed := 0
	for _, check := range checks {
		k.failures = nil
		if check.run(k); len(k.failures) == 0 {
			fmt.Println("ok  ", check.name)
			continue
		}
		failed++
		fmt.Printf("FAIL %s\n     %s\n", check.name, strings.Join(k.failures, "\n     "))
	}
	k.close()
	if failed > 0 {
		log.Fatalf("%d of %d checks failed", failed, len(checks))
	}
	fmt.Printf("all %d checks passed\n", len(checks))
}
