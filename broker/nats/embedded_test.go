package nats_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/broker/nats"
)

const childDir = "WASMWORKER_TEST_CHILD_DIR"

// child returns a command that runs this test again, with dir in its environment.
func child(t *testing.T, dir string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), childDir+"="+dir)
	return cmd
}

// startChild starts that command with a stdin that stays open, and returns the lines that it prints.
func startChild(t *testing.T, dir string) (*exec.Cmd, *bufio.Scanner) {
	cmd := child(t, dir)
	_, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	return cmd, bufio.NewScanner(out)
}

// killed runs work in a process that opens a new folder, until it has printed a number of lines. It
// returns a broker that was that process's guest, and the lines printed before SIGKILL.
func killed(t *testing.T, lines int, work func(b broker.Broker)) (guest broker.Broker, said []string) {
	if dir := os.Getenv(childDir); dir != "" {
		work(openEmbedded(t, dir))
		_, _ = io.Copy(io.Discard, os.Stdin) // until the parent is gone
		t.FailNow()
	}
	dir := t.TempDir()
	cmd, scanner := startChild(t, dir)
	for scanner.Scan() {
		if said = append(said, scanner.Text()); len(said) == lines {
			guest = openEmbedded(t, dir)
			require.Equal(t, cmd.Process.Pid, readAddress(t, dir).PID, "%q", said)
			require.NoError(t, cmd.Process.Kill())
		}
	}
	require.Error(t, cmd.Wait())
	require.NotNil(t, guest, "%q", said)
	eventually(t, func() error { return guest.Health(t.Context()) })
	return guest, said
}

type address struct {
	URL, Token string
	PID        int
}

func readAddress(t testing.TB, dir string) (a address) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, "broker", "address"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &a))
	return a
}

func TestWhatAKilledOwnerHeldComesBackMarked(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]broker.SubscribeOptions{"shared": shared, "exclusive": exclusive} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, _ := killed(t, 1, func(b broker.Broker) {
				fill(t, b, 0, 30)
				sub := subscribe(t, b, options)
				expect(t, sub, 0, 0, 5)
				take(t, sub, 10)
				counts(t, b, 15, 10)
				publishLater(t, b, 30, 300*time.Millisecond)
				fmt.Println("holding")
			})
			require.NoError(t, b.Browse(t.Context(), q, broker.BrowseOptions{}, func(d *broker.Delivery) (broker.Removal, error) {
				assert.Equal(t, number(t, d) < 15, d.Redelivered)
				return nil, nil
			}))
			b.(*nats.Broker).Hurry(15 * time.Hour) // no timeout is what brings them back
			expect(t, subscribe(t, b, options), 5, 15, 31)
		})
	}
}

func TestAKillLosesNothingConfirmed(t *testing.T) {
	t.Parallel()
	// The child says which numbers are confirmed, and which it is about to acknowledge.
	b, said := killed(t, 3000, func(b broker.Broker) {
		fill(t, b, 0, 0)
		sub := subscribe(t, b, broker.SubscribeOptions{Prefetch: 500})
		go func() {
			for d := range sub.Deliveries() {
				if n := number(t, d); n%700 != 699 {
					fmt.Println("ack", n)
					sub.Ack(d)
				}
			}
		}()
		for n := 0; n < 200_000; n += 100 {
			fill(t, b, n, n+100)
			fmt.Println("confirmed", n+100)
		}
	})
	confirmed, accounted := 0, map[int]bool{}
	for _, line := range said {
		var what string
		var n int
		_, err := fmt.Sscan(line, &what, &n)
		require.NoError(t, err, line)
		if what == "ack" {
			accounted[n] = true
		} else {
			confirmed = n
		}
	}
	left := contents(t, b)
	assert.True(t, slices.IsSorted(left))
	for _, n := range left {
		accounted[n] = true
	}
	require.Greater(t, confirmed, 2000)
	for n := range confirmed {
		require.True(t, accounted[n], "%d is lost", n)
	}
}

func TestShortLivedOwnersFailNoGuest(t *testing.T) {
	t.Parallel()
	const senders, rounds = 10, 5
	dir := t.TempDir()
	var wg sync.WaitGroup
	for i := range senders {
		wg.Go(func() {
			for n := i * rounds; n < (i+1)*rounds; n++ {
				b, err := nats.OpenEmbedded(t.Context(), dir, nil)
				if !assert.NoError(t, err) {
					return
				}
				assert.NoError(t, b.CreateQueue(t.Context(), broker.Queue{Name: q}))
				assert.NoError(t, <-b.Publish(t.Context(), numbered(n, n+1)...))
				_, err = b.Queues(t.Context())
				assert.NoError(t, err)
				assert.NoError(t, b.Close())
			}
		})
	}
	wg.Wait()
	all := contents(t, openEmbedded(t, dir))
	slices.Sort(all)
	assert.Len(t, all, senders*rounds)
	assert.Len(t, slices.Compact(all), senders*rounds)
}

func TestALookOutlivesItsOwner(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	owner := openEmbedded(t, dir)
	guest, shown := openEmbedded(t, dir), 0
	fill(t, guest, 0, 1500)
	require.NoError(t, guest.Browse(t.Context(), q, broker.BrowseOptions{Owned: true}, func(*broker.Delivery) (broker.Removal, error) {
		if shown++; shown == 10 {
			return broker.Remove(), owner.Close()
		}
		return broker.Remove(), nil
	}))
	assert.Equal(t, 1500, shown)
	assert.Empty(t, contents(t, guest))
}

func TestASubscriberServesAndASecondJoins(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	sender := openEmbedded(t, dir)
	first, second := openEmbedded(t, dir), openEmbedded(t, dir)
	fill(t, sender, 0, 10)
	sub := subscribe(t, first, exclusive)
	served := readAddress(t, dir)
	standby := subscribe(t, second, exclusive)
	fill(t, sender, 10, 20)
	require.NoError(t, sender.Close())
	expect(t, sub, 0, 0, 20)
	assert.Equal(t, served, readAddress(t, dir), "neither the sender's exit nor the second subscriber moved the server")

	require.NoError(t, first.Close())
	ended(t, standby)
	fill(t, second, 20, 21)
	expect(t, subscribe(t, second, exclusive), 20, 0, 21)
}

func TestOnlyTheFoldersOwnerGetsIn(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	fill(t, openEmbedded(t, dir), 0, 0)
	a := readAddress(t, dir)
	assert.Contains(t, a.URL, "nats://127.0.0.1:")
	_, err := natsgo.Connect(a.URL)
	assert.ErrorIs(t, err, natsgo.ErrAuthorization)
	assert.True(t, streamInfo(t, plainClient(t, a.URL, natsgo.Token(a.Token)), qStream).Config.AllowAtomicPublish)
	if runtime.GOOS != "windows" {
		for file, mode := range map[string]os.FileMode{"broker": 0o700, "broker/address": 0o600} {
			info, err := os.Stat(filepath.Join(dir, file))
			require.NoError(t, err)
			assert.Equal(t, mode, info.Mode().Perm(), file)
		}
	}
}

func TestAReopenedFolderIsWholeAndQuiet(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	b := openEmbedded(t, dir)
	fill(t, b, 0, 10)
	sub := subscribe(t, b, shared)
	sub.Ack(take(t, sub, 10)[9])
	require.NoError(t, b.Close())

	var log bytes.Buffer
	b, err := nats.OpenEmbedded(t.Context(), dir, slog.New(slog.NewTextHandler(&log, nil)))
	require.NoError(t, err)
	assert.Equal(t, []int{0, 1, 2, 3, 4, 5, 6, 7, 8}, contents(t, b))
	require.NoError(t, b.Close())
	assert.Empty(t, log.String())
}

func TestAFolderThatCannotBeMade(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	_, err := nats.OpenEmbedded(t.Context(), file, nil)
	assert.ErrorContains(t, err, file)
	assert.ErrorContains(t, err, "data_dir")
}
