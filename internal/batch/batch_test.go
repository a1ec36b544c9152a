package batch_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/wasmworker/wasmworker/internal/batch"
)

func TestWhatArrivesDuringABatchIsTheNext(t *testing.T) {
	var workers sync.WaitGroup
	batches, proceed := make(chan []int), make(chan struct{})
	q := batch.New(&workers, func(items []int) {
		batches <- items
		<-proceed
	})
	q.Add(1)
	assert.Equal(t, []int{1}, <-batches)
	q.Add(2)
	q.Add(3, 4)
	close(proceed)
	assert.Equal(t, []int{2, 3, 4}, <-batches)
	workers.Wait()

	q.Add(5)
	assert.Equal(t, []int{5}, <-batches)
	workers.Wait()
}
