package service

import (
	"cmp"
	"runtime/debug"
)

// release is set by the linker in a release archive.
var release string

// Version names this build: a release, or what the go command knows of it.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(release, info.Main.Version)
	}
	return cmp.Or(release, "(devel)")
}
