//go:build wasip1

package hostcall

import "unsafe"

// Host has a concrete type here, so that a module imports only the functions that it uses.
var Host imports

var _ Calls = Host

type imports struct{}

func (imports) Read(part uint32) []byte {
	var short [64]byte
	n := read(part, text(short[:]))
	if int(n) <= len(short) {
		return append([]byte{}, short[:max(n, 0)]...)
	}
	return ReadSized(part, n)
}

// ReadSized reads a part whose length is known.
func ReadSized(part uint32, size int32) []byte {
	data := make([]byte, size)
	read(part, text(data))
	return data
}

// Log logs a line at a level from 0 (debug) to 3 (error).
func Log(level int32, line []byte) { log(level, text(line)) }

// Random fills b from the host's entropy.
func Random(b []byte) bool { return randomGet(text(b)) == 0 }

func (imports) Explain(reason, text string)       { explain(reason, text) }
func (imports) Write(output []byte)               { write(text(output)) }
func (imports) RetryAfter(ms int64)               { retryAfter(ms) }
func (imports) HTTP(fields, body []byte) int32    { return http(text(fields), text(body)) }
func (imports) Publish(fields, body []byte) int32 { return publish(text(fields), text(body)) }
func (imports) Get(key string) int32              { return kvGet(key) }
func (imports) Delete(key string) int32           { return kvDelete(key) }

func (imports) Set(key string, value []byte, ttlMS int64) int32 {
	return kvSet(key, text(value), ttlMS)
}

func (imports) Add(key string, value []byte, ttlMS int64) int32 {
	return kvAdd(key, text(value), ttlMS)
}

// text views b as a string, which the compiler passes to an import as a pointer and a length.
func text(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

//go:wasmimport wasmworker_v1 read
//go:noescape
func read(part uint32, into string) int32

//go:wasmimport wasmworker_v1 explain
//go:noescape
func explain(reason, text string)

//go:wasmimport wasmworker_v1 write
//go:noescape
func write(output string)

//go:wasmimport wasmworker_v1 retry_after
func retryAfter(ms int64)

//go:wasmimport wasmworker_v1 log
//go:noescape
func log(level int32, line string)

//go:wasmimport wasmworker_v1 http
//go:noescape
func http(fields, body string) int32

//go:wasmimport wasmworker_v1 publish
//go:noescape
func publish(fields, body string) int32

//go:wasmimport wasmworker_v1 kv_get
//go:noescape
func kvGet(key string) int32

//go:wasmimport wasmworker_v1 kv_set
//go:noescape
func kvSet(key, value string, ttlMS int64) int32

//go:wasmimport wasmworker_v1 kv_add
//go:noescape
func kvAdd(key, value string, ttlMS int64) int32

//go:wasmimport wasmworker_v1 kv_delete
//go:noescape
func kvDelete(key string) int32

//go:wasmimport wasi_snapshot_preview1 random_get
//go:noescape
func randomGet(into string) int32
