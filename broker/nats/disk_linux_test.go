package nats_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/testkit"
)

// onSmallDisk runs test in a process that has a file system of its own, which goes when it does.
func onSmallDisk(t *testing.T, test func(dir string)) {
	if dir := os.Getenv(childDir); dir != "" {
		require.NoError(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=32m"))
		test(dir)
		return
	}
	cmd := child(t, t.TempDir())
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if os.Getuid() != 0 {
		cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	said, err := cmd.CombinedOutput()
	if _, ran := errors.AsType[*exec.ExitError](err); err != nil && !ran {
		testkit.Skip(t, "no mount namespace can be made: "+err.Error())
	}
	require.NoError(t, err, "%s", said)
}

func TestABacklogThatFillsTheDiskCanBeConsumed(t *testing.T) {
	t.Parallel()
	onSmallDisk(t, func(dir string) {
		b := openEmbedded(t, dir)
		fill(t, b, 0, 0)
		confirmed := 0
		for ; ; confirmed += 10 {
			batch := numbered(confirmed, confirmed+10)
			for i := range batch {
				batch[i].Headers = map[string]any{"ballast": string(make([]byte, 10_000))}
			}
			if err := <-b.Publish(t.Context(), batch...); err != nil {
				require.ErrorIs(t, err, broker.ErrRefused)
				break
			}
		}
		require.Greater(t, confirmed, 500)
		assert.ErrorIs(t, b.Health(t.Context()), broker.ErrRefused)

		sub := subscribe(t, b, shared)
		expect(t, sub, 0, 0, confirmed)
		counts(t, b, 0, 0)
		require.NoError(t, b.Health(t.Context()))
		fill(t, b, 0, 10)
		expect(t, sub, 0, 0, 10)
	})
}

func TestADiskThatAnotherProgramFills(t *testing.T) {
	t.Parallel()
	onSmallDisk(t, func(dir string) {
		b := openEmbedded(t, dir)
		fill(t, b, 0, 100)
		// It falls due well after the disk is full, and does not fit in what is left of its file's last page.
		late := numbered(100, 101)[0]
		late.Delay, late.Headers = 5*time.Second, map[string]any{"ballast": string(make([]byte, 5000))}
		sub := subscribe(t, b, shared)
		take(t, sub, 10)
		require.NoError(t, <-b.Publish(t.Context(), late))

		hog := filepath.Join(dir, "hog")
		require.ErrorIs(t, os.WriteFile(hog, make([]byte, 33<<20), 0o600), syscall.ENOSPC)
		assert.ErrorIs(t, <-b.Publish(t.Context(), numbered(-1, 0)...), broker.ErrRefused)
		ended(t, sub) // when the schedule fires, and the store fails
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			assert.ErrorIs(c, b.Health(t.Context()), broker.ErrRefused)
			assert.ErrorIs(c, <-b.Publish(t.Context(), numbered(-1, 0)...), broker.ErrRefused)
		}, patience, poll)

		require.NoError(t, os.Remove(hog))
		require.NoError(t, b.Health(t.Context()))
		expect(t, subscribe(t, b, shared), 0, 10, 101)
		fill(t, b, 0, 1)
	})
}

// The server deadlocks when the disk takes only part of a purge's tombstones.
func TestRemovalsOnADiskThatAnotherProgramFilled(t *testing.T) {
	t.Parallel()
	for name, remove := range map[string]func(t *testing.T, b broker.Broker, fillDisk func()){
		"acknowledged": func(t *testing.T, b broker.Broker, fillDisk func()) {
			sub := subscribe(t, b, broker.SubscribeOptions{Prefetch: 1000})
			held := take(t, sub, 900)
			fillDisk()
			for _, d := range slices.Backward(held) {
				sub.Ack(d)
			}
			ended(t, sub)
		},
		"browsed": func(t *testing.T, b broker.Broker, fillDisk func()) {
			fillDisk()
			require.Error(t, b.Browse(t.Context(), q, broker.BrowseOptions{}, func(*broker.Delivery) (broker.Removal, error) {
				return broker.Remove(), nil
			}))
		},
		"purged": func(t *testing.T, b broker.Broker, fillDisk func()) {
			fillDisk()
			_, err := b.Purge(t.Context(), q)
			require.Error(t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			onSmallDisk(t, func(dir string) {
				b := openEmbedded(t, dir)
				fill(t, b, 0, 0)
				publishLater(t, b, -1, time.Hour) // it stays first, so that what follows leaves tombstones
				fill(t, b, 0, 900)
				hog := filepath.Join(dir, "hog")
				remove(t, b, func() { require.ErrorIs(t, os.WriteFile(hog, make([]byte, 33<<20), 0o600), syscall.ENOSPC) })

				require.NoError(t, os.Remove(hog))
				eventually(t, func() error { return <-b.Publish(t.Context(), numbered(900, 901)...) })
				assert.Contains(t, contents(t, b), 900)
			})
		})
	}
}
