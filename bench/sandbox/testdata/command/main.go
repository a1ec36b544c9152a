// Command command is a WASI program with no SDK. Given an order it adds up the items, which is short.
// Given "compute" it sieves, sorts, hashes and recurses, which is long.
package main

import (
	"encoding/json"
	"hash/fnv"
	"io"
	"os"
	"slices"
	"strconv"
)

func main() {
	input, err := io.ReadAll(os.Stdin)
	if err != nil {
		panic(err)
	}
	if string(input) == "compute" {
		os.Stdout.WriteString(strconv.Itoa(compute()))
		return
	}
	var order struct {
		Items []struct{ Quantity, UnitCents int }
	}
	if err := json.Unmarshal(input, &order); err != nil {
		panic(err)
	}
	total := 0
	for _, item := range order.Items {
		total += item.Quantity * item.UnitCents
	}
	os.Stdout.WriteString(strconv.Itoa(total))
}

func compute() int {
	composite := make([]byte, 2_000_000)
	var scrambled []uint32
	for n := 2; n < len(composite); n++ {
		if composite[n] == 0 {
			scrambled = append(scrambled, uint32(n)*2654435761)
			for multiple := 2 * n; multiple < len(composite); multiple += n {
				composite[multiple] = 1
			}
		}
	}
	slices.Sort(scrambled)
	hash := fnv.New32a()
	hash.Write(composite)
	return int(scrambled[len(scrambled)/2]^hash.Sum32()) + fibonacci(28)
}

func fibonacci(n int) int {
	if n < 2 {
		return n
	}
	return fibonacci(n-1) + fibonacci(n-2)
}
