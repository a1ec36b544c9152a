package wasmworker_test

import (
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	wasmworker "github.com/wasmworker/wasmworker/sdk/go"
	fake "github.com/wasmworker/wasmworker/sdk/go/wasmworkertest"
)

func TestEachGoroutineGetsItsOwnReply(t *testing.T) {
	wasmworker.Handle(func(m *wasmworker.Message, _ []byte) error {
		var group sync.WaitGroup
		for i := range 8 {
			group.Go(func() {
				key := strconv.Itoa(i)
				assert.NoError(t, m.KV.Set(key, []byte(key), 0))
				for range 100 {
					value, _, _ := m.KV.Get(key)
					assert.Equal(t, key, string(value))
					assert.Equal(t, "id", m.ID())
				}
			})
		}
		group.Wait()
		return nil
	})
	host := fake.Host{KV: map[string]string{}}
	assert.Equal(t, fake.Ack, host.Run(fake.Message{ID: "id"}).Verdict)
}
