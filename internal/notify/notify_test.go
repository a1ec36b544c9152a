package notify

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/internal/state"
)

type hook struct {
	down  atomic.Bool
	mu    sync.Mutex
	posts []Post
}

func (h *hook) RoundTrip(r *http.Request) (*http.Response, error) {
	if h.down.Load() {
		return &http.Response{StatusCode: http.StatusBadGateway, Body: http.NoBody}, nil
	}
	var p Post
	err := json.NewDecoder(r.Body).Decode(&p)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.posts = append(h.posts, p)
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, err
}

func (h *hook) got() []Post {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.posts
}

func withHosts(t *testing.T, test func(t *testing.T, h *hook, first, second *Notifier)) {
	synctest.Test(t, func(t *testing.T) {
		h, store := new(hook), state.Memory()
		defer store.Close()
		var hosts [2]*Notifier
		for i := range hosts {
			hosts[i] = &Notifier{
				URL: "http://hook.invalid/", Client: &http.Client{Transport: h}, Log: slog.New(slog.DiscardHandler), Store: store, Key: "k",
				About: Post{Worker: "w", Owner: "billing"}, Depth: func(context.Context) int64 { return 7 },
			}
			hosts[i].Start()
			defer hosts[i].Stop()
		}
		test(t, h, hosts[0], hosts[1])
	})
}

func TestAFloodOnTwoHostsMakesOnePostAQuarterOfAnHour(t *testing.T) {
	withHosts(t, func(t *testing.T, h *hook, first, second *Notifier) {
		first.DeadLetter("1", "Rare", "")
		first.DeadLetter("2", "<!channel>", "why")
		first.DeadLetter("3", "<!channel>", "why")
		time.Sleep(2 * gather)
		require.Len(t, h.got(), 1)
		p := h.got()[0]
		assert.Equal(t, []any{"billing", "<!channel>", "why", int64(3), int64(7)}, []any{p.Owner, p.Reason, p.Description, p.Count, p.Depth})
		assert.NotContains(t, p.Text, "<")

		for range 50 * 60 {
			first.DeadLetter("n", "Flood", "")
			second.DeadLetter("n", "Flood", "")
			time.Sleep(time.Second)
		}
		assert.Len(t, h.got(), 4)
	})
}

func TestAPostThatFailsIsNotLost(t *testing.T) {
	withHosts(t, func(t *testing.T, h *hook, first, _ *Notifier) {
		h.down.Store(true)
		first.DeadLetter("1", "Reason", "")
		time.Sleep(5 * time.Minute)
		h.down.Store(false)
		time.Sleep(time.Minute)
		require.Len(t, h.got(), 1)
		assert.EqualValues(t, 1, h.got()[0].Count)
	})
}

func TestAPostThatFailsIsMergedWithWhatCameMeanwhile(t *testing.T) {
	withHosts(t, func(t *testing.T, h *hook, first, _ *Notifier) {
		h.down.Store(true)
		first.DeadLetter("1", "Early", "early")
		time.Sleep(2 * gather) // between two tries
		first.DeadLetter("2", "Late", "late")
		first.DeadLetter("3", "Late", "late")
		time.Sleep(time.Minute)
		h.down.Store(false)
		time.Sleep(time.Minute)
		require.Len(t, h.got(), 1)
		p := h.got()[0]
		assert.Equal(t, map[string]int64{"Early": 1, "Late": 2}, p.Reasons)
		assert.Equal(t, []any{int64(3), "Late", "late"}, []any{p.Count, p.Reason, p.Description})
	})
}
