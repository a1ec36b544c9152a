package nats_test

import (
	"fmt"
	"io"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
)

func TestAHostStartsWhileTheServingProcessDies(t *testing.T) {
	t.Parallel()
	for name, step := range map[string]func(*testing.T, broker.Broker) error{
		"queue":    func(t *testing.T, b broker.Broker) error { return b.CreateQueue(t.Context(), broker.Queue{Name: q}) },
		"exchange": func(t *testing.T, b broker.Broker) error { return b.CreateExchange(t.Context(), "x", broker.Topic) },
		"binding":  func(t *testing.T, b broker.Broker) error { return b.Bind(t.Context(), q, "x", "key") },
		"subscription": func(t *testing.T, b broker.Broker) error {
			_, err := b.Subscribe(t.Context(), q, exclusive)
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if dir := os.Getenv(childDir); dir != "" {
				b := openEmbedded(t, dir)
				fill(t, b, 0, 0)
				require.NoError(t, b.CreateExchange(t.Context(), "x", broker.Topic))
				fmt.Println("serving")
				_, _ = io.Copy(io.Discard, os.Stdin) // until the parent is gone
				t.FailNow()
			}
			dir := t.TempDir()
			cmd, lines := startChild(t, dir)
			defer cmd.Wait()         //nolint:errcheck // it is killed
			defer cmd.Process.Kill() //nolint:errcheck // it may be dead already
			require.True(t, lines.Scan())
			guest := openEmbedded(t, dir)

			// A stopped server answers nothing, so the call is under way when it dies.
			require.NoError(t, cmd.Process.Signal(syscall.SIGSTOP))
			time.AfterFunc(200*time.Millisecond, func() { _ = cmd.Process.Kill() })
			require.NoError(t, step(t, guest))
		})
	}
}
