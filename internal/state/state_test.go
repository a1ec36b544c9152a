package state_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"math"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/internal/state"
	"github.com/wasmworker/wasmworker/internal/testkit/natsd"
	"github.com/wasmworker/wasmworker/internal/testkit/valkey"
)

func open(t testing.TB, url string, options state.Options) state.Store {
	t.Helper()
	s, err := state.Open(t.Context(), url, options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// Each kind returns two hosts' views of one store.
var kinds = map[string]func(t *testing.T) (a, b state.Store){
	"memory": func(*testing.T) (a, b state.Store) {
		s := state.Memory()
		return s, s
	},
	"embedded": func(t *testing.T) (a, b state.Store) {
		options := state.Options{DataDir: t.TempDir()}
		return open(t, "embedded", options), open(t, "embedded", options)
	},
	"nats":   func(t *testing.T) (a, b state.Store) { return twice(t, natsd.New(t).URL()) },
	"valkey": func(t *testing.T) (a, b state.Store) { return twice(t, valkey.New(t).URL()) },
	"nats cluster": func(t *testing.T) (a, b state.Store) {
		servers := natsd.NewCluster(t)
		return open(t, servers[0].URL(), state.Options{}), open(t, servers[1].URL()+", "+servers[2].URL(), state.Options{})
	},
}

func twice(t *testing.T, url string) (a, b state.Store) {
	return open(t, url, state.Options{}), open(t, url, state.Options{})
}

func TestSuite(t *testing.T) {
	t.Parallel()
	scenarios := map[string]func(*testing.T, state.Store, state.Store){
		"set and get": setAndGet, "keys stay text": keysStayText, "swap": swap, "expiry": expiry, "limits": limits,
		"one claim wins": oneClaimWins, "no update is lost": noUpdateIsLost, "context": endedContext,
		"prefixed": func(t *testing.T, a, b state.Store) {
			swap(t, state.Prefixed(a, "p/"), state.Prefixed(b, "p/"))
			require.NoError(t, state.Prefixed(a, "q/").Set(t.Context(), "k", []byte("v"), 0))
			require.NoError(t, state.Prefixed(a, "q/").Close())
			holds(t, a, "q/k", []byte("v"))
			holds(t, state.Prefixed(b, "r/"), "k", nil)
		},
	}
	for kind, open := range kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			a, b := open(t)
			for name, scenario := range scenarios {
				t.Run(name, func(t *testing.T) { scenario(t, a, b) })
			}
			require.NoError(t, a.Close())
			assert.Error(t, a.Set(t.Context(), "k", nil, 0), "it is closed")
		})
	}
}

func holds(t *testing.T, s state.Store, key string, want []byte) {
	t.Helper()
	got, err := s.Get(t.Context(), key)
	require.NoError(t, err)
	assert.Equal(t, want, got, "key %.40q", key)
}

func setAndGet(t *testing.T, a, b state.Store) {
	key := rand.Text()
	holds(t, a, key, nil)
	for _, value := range [][]byte{[]byte("one"), {}, {0, 0xff, '\r', '\n'}, nil, nil, []byte("OK")} {
		require.NoError(t, a.Set(t.Context(), key, value, 0))
		holds(t, b, key, value)
	}
	got, err := a.Get(t.Context(), key)
	require.NoError(t, err)
	clear(got)
	holds(t, a, key, []byte("OK"))
}

func keysStayText(t *testing.T, a, b state.Store) {
	keys := []string{"", "a", "A", "a.b", "a.*", ">", "a b", "a\r\nb", "\x00", "\xff", "\xfe", "{a}"}
	for _, key := range keys {
		require.NoError(t, a.Set(t.Context(), key, []byte(key+"!"), 0))
	}
	for _, key := range keys {
		holds(t, b, key, []byte(key+"!"))
	}
}

func swap(t *testing.T, a, b state.Store) {
	values := [][]byte{nil, {}, []byte("1"), []byte("2")}
	for i, held := range values {
		for j, old := range values {
			for _, value := range values {
				key := rand.Text()
				require.NoError(t, a.Set(t.Context(), key, held, 0))
				swapped, current, err := b.Swap(t.Context(), key, old, value, 0)
				require.NoError(t, err)
				require.Equal(t, i == j, swapped, "held %#v, old %#v, value %#v", held, old, value)
				if swapped {
					holds(t, a, key, value)
				} else {
					assert.Equal(t, held, current)
					holds(t, a, key, held)
				}
			}
		}
	}
}

func expiry(t *testing.T, a, b state.Store) {
	const ttl = 200 * time.Millisecond
	ctx, v := t.Context(), []byte("v")
	s, other := state.Prefixed(a, "expiry/"), state.Prefixed(b, "expiry/")
	mustSwap := func(key string, old []byte, ttl time.Duration) {
		swapped, _, err := s.Swap(ctx, key, old, v, ttl)
		require.NoError(t, err)
		require.True(t, swapped, key)
	}
	for key, ttl := range map[string]time.Duration{
		"set": ttl, "tiny": 1, "past": -1, "long": time.Hour, "longest": math.MaxInt64, "shortened": 0, "kept": time.Hour,
	} {
		require.NoError(t, s.Set(ctx, key, v, ttl))
	}
	mustSwap("claimed", nil, ttl)
	mustSwap("shortened", v, ttl)
	require.NoError(t, s.Set(ctx, "renewed", v, ttl))
	require.NoError(t, s.Set(ctx, "renewed", v, 0))
	mustSwap("kept", v, 0)

	time.Sleep(ttl + 2*time.Millisecond) // "at once" is the promise
	for _, key := range []string{"set", "tiny", "past", "claimed", "shortened"} {
		holds(t, other, key, nil)
		mustSwap(key, nil, 0)
	}
	for _, key := range []string{"long", "longest", "renewed", "kept"} {
		holds(t, other, key, v)
	}
}

func limits(t *testing.T, a, b state.Store) {
	key, value := strings.Repeat("k", state.MaxKey), bytes.Repeat([]byte{7}, state.MaxValue)
	require.NoError(t, a.Set(t.Context(), key, value, 0))
	swapped, _, err := b.Swap(t.Context(), key, value, value, time.Hour)
	require.NoError(t, err)
	assert.True(t, swapped)
	assert.ErrorIs(t, a.Set(t.Context(), key+"k", nil, 0), state.ErrTooLarge)
	assert.ErrorIs(t, a.Set(t.Context(), key, append(value, 7), 0), state.ErrTooLarge)
	holds(t, b, key, value)
}

func oneClaimWins(t *testing.T, a, b state.Store) {
	const keys, claimants = 250, 8
	prefix := rand.Text()
	var winners [keys]atomic.Int32
	var wg sync.WaitGroup
	for i := range keys * claimants {
		wg.Go(func() {
			s, key := []state.Store{a, b}[i%2], i/claimants
			swapped, current, err := s.Swap(t.Context(), prefix+strconv.Itoa(key), nil, []byte("mine"), time.Hour)
			assert.NoError(t, err)
			if swapped {
				winners[key].Add(1)
			} else {
				assert.Equal(t, "mine", string(current))
			}
		})
	}
	wg.Wait()
	for i := range winners {
		assert.EqualValues(t, 1, winners[i].Load())
	}
}

func noUpdateIsLost(t *testing.T, a, b state.Store) {
	key := rand.Text()
	var wg sync.WaitGroup
	for i := range 6 {
		wg.Go(func() {
			var seen []byte
			for added := 0; added < 10; {
				swapped, current, err := []state.Store{a, b}[i%2].Swap(t.Context(), key, seen, append(seen, 'x'), 0)
				if !assert.NoError(t, err) {
					return
				}
				if seen = current; swapped {
					added++
				}
			}
		})
	}
	wg.Wait()
	holds(t, a, key, bytes.Repeat([]byte("x"), 60))
}

func endedContext(t *testing.T, a, b state.Store) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	key := rand.Text()
	require.ErrorIs(t, a.Set(ctx, key, []byte("v"), 0), context.Canceled)
	holds(t, a, key, nil)
	holds(t, b, key, nil)
}
