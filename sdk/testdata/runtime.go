// Each case leans on Go's runtime in a way that a snapshot could break. The payload names it.
package main

import (
	cryptorand "crypto/rand"
	"log"
	"log/slog"
	"maps"
	"math/rand"
	"runtime"
	"slices"
	"sync"
	"time"

	wasmworker "github.com/wasmworker/wasmworker/sdk/go"
)

// Warming must survive a type that contains itself, and one whose zero value cannot be encoded.
type tree struct {
	Children []tree
	Parent   *tree
	Label    touchy
}

type touchy struct{ text *string }

func (t touchy) MarshalText() ([]byte, error) { return []byte(*t.text), nil }

var cases = map[string]func() any{
	"rand":   func() any { return rand.Int63() },
	"crypto": func() any { return cryptorand.Text() },
	"map": func() any {
		m := map[int]bool{}
		for i := range 100 {
			m[i] = true
		}
		return slices.Collect(maps.Keys(m))
	},
	"select": func() any {
		ready, picks := make(chan int), []int{}
		close(ready)
		for range 100 {
			select {
			case <-ready:
				picks = append(picks, 0)
			case <-ready:
				picks = append(picks, 1)
			}
		}
		return picks
	},
	"goroutines": func() any {
		var group sync.WaitGroup
		sizes := make([]int, 3)
		for i := range sizes {
			group.Go(func() {
				time.Sleep(time.Millisecond)
				runtime.GC()
				sizes[i] = i + 1
			})
		}
		group.Wait()
		return sizes
	},
	"log": func() any {
		slog.With("a", 1).WithGroup("g").Warn("two words", "level", "b c")
		log.Print("plain")
		return nil
	},
	"panic": func() any { return []int{}[rand.Intn(1)] },
}

func init() {
	rand.Int63()
	cryptorand.Text()
	wasmworker.Warm[tree]()
	wasmworker.HandleWithOutput(func(_ *wasmworker.Message, name string) (any, error) { return cases[name](), nil })
}

func main() {}
