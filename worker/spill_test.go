package worker

import (
	"fmt"
	"log/slog"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
)

func testJob(id, body string) *job {
	j := newJob(&broker.Delivery{Message: broker.Message{ID: id, Body: []byte(body)}}, false)
	j.place = &place{}
	return j
}

func TestWaitingBodiesGoToDiskAndComeBackWhole(t *testing.T) {
	dir := t.TempDir()
	s := newSpill(dir, slog.Default())
	s.budget = 100
	var jobs []*job
	held := 0
	for i := range 50 {
		j := testJob("", fmt.Sprintf(`{"Payload":[%d],"RequeueCount":2}`, i))
		s.stow(j)
		jobs, held = append(jobs, j), held+len(j.delivery.Body)
	}
	assert.LessOrEqual(t, held, 100)
	for i, j := range jobs {
		id := j.message.ID
		require.NoError(t, s.fetch(j, false))
		assert.Equal(t, fmt.Sprintf("[%d]", i), string(j.message.Payload))
		assert.Equal(t, 3, j.message.Attempt)
		assert.Equal(t, id, j.message.ID)
	}
	assert.Zero(t, s.inMemory)
	assert.Empty(t, s.segments)
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestBodiesStayInMemoryWhenTheDiskRefuses(t *testing.T) {
	s := newSpill("/no/such/folder", slog.New(slog.DiscardHandler))
	s.budget = 0
	j := testJob("", "[1]")
	s.stow(j)
	require.NoError(t, s.fetch(j, false))
	assert.Equal(t, "[1]", string(j.message.Payload))
}

func TestAStuckKeyKeepsLittleMoreDiskThanItsBodiesNeed(t *testing.T) {
	s := newSpill(t.TempDir(), slog.Default())
	defer s.close()
	s.budget, s.full = 0, 1000
	var stuck []*job
	for i := range 5000 {
		j := testJob("", fmt.Sprintf("[%8d]", i))
		if s.stow(j); i%100 == 0 {
			stuck = append(stuck, j)
		} else {
			require.NoError(t, s.fetch(j, false))
		}
	}
	assert.LessOrEqual(t, len(s.segments), 4)
	for i, j := range stuck {
		require.NoError(t, s.fetch(j, false))
		assert.Equal(t, fmt.Sprintf("[%8d]", 100*i), string(j.message.Payload))
	}
}
