//go:build !linux

package main

import "errors"

func mountSmallDisk(string) (unmount func() error, err error) {
	return nil, errors.New("only Linux can mount a tmpfs")
}
