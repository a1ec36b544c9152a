package main

import (
	"fmt"
	"os"
	"syscall"
)

// mountSmallDisk mounts a tmpfs on a new folder.
func mountSmallDisk(dir string) (unmount func() error, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=512m,mode=0700"); err != nil {
		return nil, fmt.Errorf("cannot mount a tmpfs (%w); run as root", err)
	}
	return func() error { return syscall.Unmount(dir, syscall.MNT_DETACH) }, nil
}
