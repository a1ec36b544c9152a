package rabbitmq

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/wasmworker/wasmworker/broker"
)

func TestWindowsOfDeadLettersFollowTheirSize(t *testing.T) {
	owned := broker.BrowseOptions{Owned: true}
	for want, l := range map[int]*look{
		8:    {options: owned, left: 100_000},
		3226: {options: owned, left: 100_000, windows: 1, meanSize: 200},
		2:    {options: owned, left: 100_000, windows: 1, meanSize: 16 << 20},
		1:    {options: owned, left: 100_000, windows: 40, meanSize: 128 << 20},
		1024: {left: 2000},
	} {
		assert.Equal(t, want, l.windowSize())
	}
}
