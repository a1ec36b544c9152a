package admin

import (
	"fmt"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/envelope"
	"github.com/wasmworker/wasmworker/worker"
)

// invalids are the messages of a sending that a worker would dead-letter unseen. They are sent all the
// same, since whatever reads the queue may take any bytes.
type invalids struct {
	opaque bool // it is known to
	count  int
	first  error
}

func (c *call) newInvalids(p *broker.Publication) *invalids {
	u := c.service.Serving(p.To.Queue)
	return &invalids{opaque: !worker.Wraps(&p.Message, u != nil && u.Settings.Payload == "bytes")}
}

// check takes a body, and its line if it has one.
func (i *invalids) check(body []byte, line int) {
	if i.opaque {
		return
	}
	_, err := envelope.Decode(body)
	if err == nil {
		return
	}
	if i.count++; i.count > 1 {
		return
	}
	if i.first = err; line > 0 {
		i.first = fmt.Errorf("line %d: %w", line, err)
	}
}

func (i *invalids) notices() []string {
	const fate = "a worker makes a dead letter of such a message, unless it has payload: bytes"
	switch i.count {
	case 0:
		return nil
	case 1:
		return []string{fmt.Sprintf("%v; %s", i.first, fate)}
	}
	return []string{fmt.Sprintf("%v, and %d more lines are no better; %s", i.first, i.count-1, fate)}
}
