package rabbitmq

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
)

// Each refusal costs a channel, and a connection has 2,047.
func TestAnyNumberOfQuestionsAtOnceFindAChannel(t *testing.T) {
	s := onLatest(t)
	var asking sync.WaitGroup
	for n := range 2500 {
		asking.Go(func() {
			_, err := s.b.Queue(s.ctx, fmt.Sprint("absent", n))
			assert.ErrorIs(t, err, broker.ErrNotFound)
		})
	}
	asking.Wait()
}

func TestQuestionsThatAreAnsweredLeaveNoChannelOpen(t *testing.T) {
	s := onLatest(t)
	s.declare("there", classic, nil)
	for n := range 2500 {
		_, err := s.b.Queue(s.ctx, "there")
		require.NoError(t, err, n)
	}
}
