// Package sdk holds the SDKs, one folder a language, so that `wasmworker new` can copy one into a
// project. The Go SDK itself is the package in the folder go.
package sdk

import "embed"

// Files is the source of each SDK, under its language's name. The patterns leave out the examples, and
// whatever a build may have left beside them.
//
//go:embed go/*.go go/internal/hostcall/*.go go/wasmhttp/*.go go/wasmworkertest/*.go
//go:embed rust/src/*.rs c/*.h zig/*.zig assemblyscript/*.ts assemblyscript/asconfig.json
//go:embed js/package.json js/*.js js/glue.wat js/src/*.ts
var Files embed.FS
