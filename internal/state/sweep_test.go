package state

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
)

func churn(t *testing.T, b backend) {
	t.Helper()
	require.NoError(t, b.apply(t.Context(), []*call{{verb: set, key: "kept", value: []byte("v"), ttl: time.Hour}}))
	for range 40 {
		calls := make([]*call, 200)
		for i := range calls {
			calls[i] = &call{verb: set, key: rand.Text(), value: []byte("v"), ttl: time.Nanosecond}
		}
		require.NoError(t, b.apply(t.Context(), calls))
	}
	kept := &call{key: "kept"}
	require.NoError(t, b.apply(t.Context(), []*call{kept}))
	assert.Equal(t, "v", string(kept.current))
}

func TestExpiredKeysLeaveMemory(t *testing.T) {
	m := &memory{records: map[string]record{}}
	churn(t, m)
	assert.Less(t, len(m.records), 500)
}

func TestExpiredKeysLeaveTheFile(t *testing.T) {
	f, err := openFile(t.Context(), Options{DataDir: t.TempDir()})
	require.NoError(t, err)
	require.NoError(t, f.close()) // which stops only the sweeper
	stored := func() (n int) {
		require.NoError(t, f.transact(t.Context(), func(tx *bbolt.Tx) (bool, error) {
			n = tx.Bucket(valuesBucket).Stats().KeyN
			return false, nil
		}))
		return n
	}
	churn(t, f)
	assert.Less(t, stored(), 500, "writes alone keep it small")

	require.NoError(t, f.transact(t.Context(), func(tx *bbolt.Tx) (bool, error) {
		return true, tx.Bucket(valuesBucket).Put([]byte(keyMark), newRecord(nil, 1, time.Unix(1, 0)))
	}))
	removed, err := f.sweepSome(t.Context())
	require.NoError(t, err)
	assert.True(t, removed)
	assert.Equal(t, 1, stored())
}
