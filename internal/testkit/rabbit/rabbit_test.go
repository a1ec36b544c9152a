package rabbit

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const starterEnv = "WASMWORKER_RABBIT_STARTER"

func TestMain(m *testing.M) {
	if os.Getenv(starterEnv) == "" {
		os.Exit(m.Run())
	}
	node, err := Start(context.Background(), Options{})
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	fmt.Println(node.Addr(), loopback(node.distPort), loopback(node.cluster.epmdPort), node.cluster.dir)
	_, _ = os.Stdin.Read(make([]byte, 1))
}

func TestNothingOutlivesAKilledStarter(t *testing.T) {
	_, err := installed(V4)
	Require(t, err)

	starter := exec.CommandContext(t.Context(), os.Args[0])
	starter.Env = append(os.Environ(), starterEnv+"=1")
	_, err = starter.StdinPipe()
	require.NoError(t, err)
	out, err := starter.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, starter.Start())
	line, _ := bufio.NewReader(out).ReadString('\n')
	var amqp, dist, epmd, dir string
	_, err = fmt.Sscanln(line, &amqp, &dist, &epmd, &dir)
	require.NoError(t, err, line)

	listening := func() (count int) {
		for _, addr := range []string{amqp, dist, epmd} {
			if conn, err := net.Dial("tcp", addr); err == nil {
				conn.Close()
				count++
			}
		}
		return count
	}
	require.Equal(t, 3, listening())
	require.NoError(t, starter.Process.Kill())
	require.Error(t, starter.Wait())
	require.Eventually(t, func() bool {
		_, err := os.Stat(dir)
		return listening() == 0 && os.IsNotExist(err)
	}, 20*time.Second, 50*time.Millisecond)
}
