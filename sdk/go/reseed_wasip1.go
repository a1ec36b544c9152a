package wasmworker

import (
	"math/rand/v2"
	"unsafe"

	"github.com/wasmworker/wasmworker/sdk/go/internal/hostcall"
)

// generator has the layout of the runtime's ChaCha8 state, which is behind math/rand and the order of
// maps, and of the small state that follows it, which is behind select. Go offers no way to reseed
// them. So they are found by their behaviour; where a release has changed them, reseeding reports
// failure and the host initialises the module anew for each message.
type generator struct {
	buffer       [32]uint64
	seed         [4]uint64
	next, filled uint32
	block        uint32
	cheap        uint64
}

var runtimeGenerator *generator

//go:linkname getm runtime.getm
func getm() unsafe.Pointer

//go:linkname cheaprand runtime.cheaprand
func cheaprand() uint32

func findGenerator() {
	const searched = 4096 // bytes; the runtime's whole struct is about half of that
	for offset := 0; offset < searched; offset += 8 {
		if g := (*generator)(unsafe.Add(getm(), offset)); g.gave(rand.Uint64()) && g.gave(rand.Uint64()) { //nolint:staticcheck // two draws
			before := g.cheap
			if cheaprand(); g.cheap != before {
				runtimeGenerator = g
			}
			return
		}
	}
}

func (g *generator) gave(value uint64) bool {
	return g.next >= 1 && g.next <= g.filled && int(g.filled) <= len(g.buffer) && g.buffer[g.next-1] == value
}

//go:wasmexport wasmworker_reseed_v1
func reseed() int32 {
	g := runtimeGenerator
	var fresh [5]uint64
	if g == nil || !hostcall.Random(unsafe.Slice((*byte)(unsafe.Pointer(&fresh)), unsafe.Sizeof(fresh))) {
		return 0
	}
	// An empty buffer is refilled from the seed when a number is first wanted.
	g.seed, g.cheap = [4]uint64(fresh[:4]), fresh[4]
	g.next, g.filled, g.block = 0, 0, 0
	return 1
}
