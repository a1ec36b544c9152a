// Package notify tells a URL when a worker's dead letters begin to arrive, without flooding it.
package notify

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/wasmworker/wasmworker/internal/state"
	"github.com/wasmworker/wasmworker/internal/wait"
)

// A Post is the JSON that is sent. Text is what chat services show.
type Post struct {
	Text        string           `json:"text"`
	Worker      string           `json:"worker"`
	Queue       string           `json:"queue"`
	Owner       string           `json:"owner"`
	Reason      string           `json:"reason"` // the most common
	Description string           `json:"description"`
	MessageID   string           `json:"message_id"`
	Count       int64            `json:"count"` // since this host's last post
	Reasons     map[string]int64 `json:"reasons"`
	Depth       int64            `json:"dlq_depth"`
}

// Notifier posts for one worker.
type Notifier struct {
	URL    string
	Client *http.Client
	Log    *slog.Logger
	// About has the Worker, the Queue and the Owner.
	About Post
	// Depth counts the dead letters.
	Depth func(context.Context) int64
	// Store and Key are where the hosts of the worker agree that one of them has posted.
	Store state.Store
	Key   string

	mu      sync.Mutex
	post    Post // of the dead letters that nobody has been told of
	arrived chan struct{}
	stop    func()

	postedAt time.Time // only tell uses it
}

const (
	gather     = time.Second      // so that the first post speaks of a burst, not of its first letter
	quiet      = 15 * time.Minute // after a post
	lookAgain  = 15 * time.Second // while letters wait to be told of
	maxReasons = 20
	tries      = 5
)

// Start begins to listen for dead letters.
func (n *Notifier) Start() {
	ctx, cancel := context.WithCancel(context.Background())
	n.arrived = make(chan struct{}, 1)
	var running sync.WaitGroup
	running.Go(func() { n.run(ctx) })
	n.stop = func() {
		cancel()
		running.Wait()
	}
}

// Stop gives the dead letters that have only just arrived a short chance of a post.
func (n *Notifier) Stop() {
	n.stop()
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	n.tell(ctx)
}

// DeadLetter notes one dead letter. It does not block.
func (n *Notifier) DeadLetter(id, reason, description string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.post.Count++
	n.post.add(reason, 1, Post{Reason: reason, Description: description, MessageID: id})
	select {
	case n.arrived <- struct{}{}:
	default:
	}
}

// add counts a reason, and takes an example of it for its own if that is now the commonest.
func (p *Post) add(reason string, count int64, example Post) {
	if p.Reasons == nil {
		p.Reasons = map[string]int64{}
	}
	if p.Reasons[reason] > 0 || len(p.Reasons) < maxReasons {
		p.Reasons[reason] += count
	}
	if example.Reason == reason && p.Reasons[reason] > p.Reasons[p.Reason] {
		p.Reason, p.Description, p.MessageID = reason, example.Description, example.MessageID
	}
}

func (n *Notifier) run(ctx context.Context) {
	for {
		select {
		case <-n.arrived:
		case <-ctx.Done():
			return
		}
		for pause := gather; wait.For(ctx, pause) == nil && !n.tell(ctx); {
			pause = lookAgain
		}
	}
}

// tell posts if it is time, and reports whether nothing is left to tell.
func (n *Notifier) tell(ctx context.Context) bool {
	n.mu.Lock()
	count := n.post.Count
	n.mu.Unlock()
	if count == 0 {
		return true
	}
	// A store that is down must not silence an alarm, but then this host's own quiet still holds.
	if time.Since(n.postedAt) < quiet {
		return false
	}
	if first, _, err := n.Store.Swap(ctx, n.Key, nil, []byte("posted"), quiet); err == nil && !first {
		return false
	}
	p := n.take()
	p.Depth = n.Depth(ctx)
	err := n.send(ctx, p)
	for try := 1; err != nil && try < tries && wait.For(ctx, time.Duration(try)*gather) == nil; try++ {
		err = n.send(ctx, p)
	}
	if err == nil {
		n.postedAt = time.Now()
		return true
	}
	n.Log.Error("cannot notify", "error", err)
	releasing, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = n.Store.Set(releasing, n.Key, nil, 0) // or else it expires
	n.mu.Lock()
	defer n.mu.Unlock()
	for reason, count := range n.post.Reasons { // which came meanwhile
		p.add(reason, count, n.post)
	}
	p.Count += n.post.Count
	n.post = p
	return false
}

func (n *Notifier) take() (p Post) {
	n.mu.Lock()
	defer n.mu.Unlock()
	p, n.post = n.post, Post{}
	return p
}

// chatMarkup is what Slack and its like would act on, such as <!channel>.
var chatMarkup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b", "](", "] (")

func (n *Notifier) send(ctx context.Context, p Post) error {
	p.Worker, p.Queue, p.Owner = n.About.Worker, n.About.Queue, n.About.Owner
	p.Text = fmt.Sprintf("%s: new dead letters: %d, mostly %s (%d in all). Owner: %s. See: wasmworker dlq summary %[1]s",
		p.Worker, p.Count, chatMarkup.Replace(p.Reason), p.Depth, cmp.Or(p.Owner, "none named"))
	body, _ := json.Marshal(p) // it is text and numbers
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, n.URL, bytes.NewReader(body))
	if err != nil {
		return errors.New("notify is not a URL")
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := n.Client.Do(request)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err // the path of a webhook is its password
	} else if err != nil {
		return err
	}
	if response.Body.Close(); response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d", response.StatusCode)
	}
	return nil
}
