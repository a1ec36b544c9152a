package host

import (
	"bytes"
	"slices"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/host/internal/wasi"
)

// mostPart is the size past which output goes on in a new part. Moving it to a larger buffer would touch
// twice the memory, and on a virtual machine new pages can be slow enough to use up a handler's time.
const mostPart = 8 * wasi.Chunk

// parts hold what a handler has written.
type parts struct {
	full [][]byte
	last []byte
	size int
}

func (in *instance) write(a []uint64) int32 {
	in.appendOutput(in.Bytes(a[0], a[1]))
	return 0
}

func (in *instance) appendOutput(p []byte) {
	o := &in.output
	if o.size += len(p); o.size > in.module.output {
		in.crash(abi.ReasonOutputLimit, "it wrote more than %s of output", formatBytes(int64(in.module.output)))
	}
	for len(o.last)+len(p) > mostPart {
		fits := mostPart - len(o.last)
		o.full, p = append(o.full, append(o.last, p[:fits]...)), p[fits:]
		o.last = make([]byte, 0, mostPart)
		in.Check()
	}
	if need := len(o.last) + len(p); need > cap(o.last) && len(o.last) > 0 {
		o.last = slices.Grow(o.last, min(2*need, mostPart)-len(o.last))
	}
	o.last = append(o.last, p...)
}

// join puts the parts together.
func (o *parts) join() {
	if len(o.full) > 0 {
		o.full, o.last = nil, bytes.Join(append(o.full, o.last), nil)
	}
}
