//go:build !linux

package program

import "os/exec"

func dieWithParent(*exec.Cmd) {}
