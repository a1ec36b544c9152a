package snapshot

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/internal/testkit"
)

const (
	imageSize = 1 << 20
	limit     = 2 * maxKept
)

// adopted returns a memory with an image that holds ones in its first half.
func adopted(t *testing.T, portable bool) *Memory {
	m, err := New(limit)
	require.NoError(t, err)
	require.True(t, m.Grow(imageSize))
	copy(m.Bytes(), bytes.Repeat([]byte{1}, imageSize/2))
	image := Capture(m, portable)
	require.NoError(t, m.Adopt(image))
	t.Cleanup(func() {
		assert.NoError(t, m.Close())
		assert.NoError(t, image.Close())
	})
	return m
}

func tracked(t *testing.T) *Memory {
	if runtime.GOOS != "linux" {
		testkit.Skip(t, "only Linux tells which pages were written")
	}
	m := adopted(t, false)
	require.True(t, m.image.Tracked())
	return m
}

func scribble(m *Memory, size int) {
	m.Grow(uint64(size))
	for at := 0; at < size; at += pageSize {
		m.Bytes()[at+7] = 9
	}
}

func requireInitial(t *testing.T, m *Memory) {
	t.Helper()
	require.Len(t, m.Bytes(), imageSize)
	require.True(t, m.Grow(limit))
	want := append(bytes.Repeat([]byte{1}, imageSize/2), make([]byte, limit-imageSize/2)...)
	require.True(t, bytes.Equal(want, m.Bytes()))
	require.NoError(t, m.Reset())
}

// private returns how many pages the process holds for this memory alone.
func private(m *Memory) int {
	size := m.size
	m.size = len(m.all)
	pages, _ := m.written(limit)
	m.size = size
	return len(pages)
}

func TestResetAfterAnySize(t *testing.T) {
	for _, portable := range []bool{false, true} {
		m := adopted(t, portable)
		for _, size := range []int{pageSize, imageSize, imageSize + MaxCopied, maxKept, limit} {
			scribble(m, size)
			require.NoError(t, m.Reset())
			requireInitial(t, m)
		}
		assert.False(t, m.Grow(limit+1))
	}
}

func TestLargeMessagesAreNotPaidForEver(t *testing.T) {
	m := tracked(t)
	scribble(m, limit)
	require.NoError(t, m.Reset())
	assert.Zero(t, private(m), "a very large message's pages go at once")

	scribble(m, imageSize)
	require.NoError(t, m.Reset())
	assert.Equal(t, imageSize/pageSize, private(m), "a smaller one's stay warm")
	for range 1000 {
		scribble(m, pageSize)
		require.NoError(t, m.Reset())
	}
	assert.Equal(t, 1, private(m), "until they have long been unused")
}

// Most of these messages cause no fault, so most resets go by what an earlier one learnt.
func TestResetsThatDoNotAskTheKernel(t *testing.T) {
	const reach = imageSize + imageSize/4
	m, r := tracked(t), rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		size := []int{imageSize, imageSize, reach}[r.IntN(3)]
		require.True(t, m.Grow(uint64(size)))
		at := size - 1 - r.IntN(3)*pageSize
		if r.IntN(50) == 0 {
			at = r.IntN(size)
		}
		before := m.all[at]
		m.all[at] = 9
		if err := m.Reset(); err != nil || m.all[at] != before { // testify would allocate, and so fault
			t.Fatalf("byte %d is %d after a reset: %v", at, m.all[at], err)
		}
	}
	requireInitial(t, m)
}

func TestMemoriesShareAnImageAndNotTheirWrites(t *testing.T) {
	first := tracked(t)
	second, err := New(limit)
	require.NoError(t, err)
	defer second.Close()
	require.NoError(t, second.Adopt(first.image))
	scribble(first, imageSize)
	assert.Zero(t, private(second))
	requireInitial(t, second)
}
