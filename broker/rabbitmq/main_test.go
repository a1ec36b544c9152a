package rabbitmq

import (
	"context"
	"flag"
	"os"
	"sync"
	"testing"

	"github.com/wasmworker/wasmworker/internal/testkit/rabbit"
)

// The tests mostly wait, so many more of them run at once than there are cores.
const parallel = "12"

// sharedNode is started by the first test that needs it. Its consumer timeout is checked five times a
// second, and its statistics are gathered twice, so that no test waits long for either.
type sharedNode struct {
	once sync.Once
	node *rabbit.Node
	err  error
}

var sharedNodes = map[rabbit.Version]*sharedNode{rabbit.V4: {}, rabbit.V3: {}}

const bodyLimitOfTests = 16 << 20

func (s *sharedNode) get(t *testing.T, version rabbit.Version) *rabbit.Node {
	s.once.Do(func() {
		s.node, s.err = rabbit.Start(context.Background(), rabbit.Options{
			Version: version, TLS: true, Management: true,
			Config:   "max_message_size = 16777216\ncollect_statistics_interval = 500",
			Advanced: "{channel_tick_interval, 200}",
		})
	})
	rabbit.Require(t, s.err)
	return s.node
}

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", parallel)
	code := m.Run()
	for _, s := range sharedNodes {
		if s.node != nil {
			s.node.Close()
		}
	}
	os.Exit(code)
}
