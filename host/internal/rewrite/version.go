package rewrite

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"sync"
)

//go:embed *.go
var source embed.FS

// Version differs between any two rewriters. It is a hash of this package's source, so that no mend
// can be forgotten by a cache of rewritten modules.
var Version = sync.OnceValue(func() string {
	sum := sha256.New()
	files, _ := source.ReadDir(".") // neither read can fail
	for _, file := range files {
		text, _ := source.ReadFile(file.Name())
		sum.Write(text)
	}
	return fmt.Sprintf("%.8x", sum.Sum(nil))
})
