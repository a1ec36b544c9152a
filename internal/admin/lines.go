package admin

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wasmworker/wasmworker/broker"
)

// sendLines publishes each line like template, and returns how many the broker confirmed. It reads on
// while confirms are out, and stops at the first failure.
func (c *call) sendLines(template broker.Publication, input io.Reader) (sent int64, err error) {
	type pending struct {
		line    int
		confirm <-chan error
	}
	unconfirmed := make(chan pending, 8192)
	ctx, stop := context.WithCancel(c)
	defer stop()
	var lost error
	var confirming sync.WaitGroup
	confirming.Go(func() {
		for p := range unconfirmed {
			if err := <-p.confirm; err != nil && lost == nil {
				lost = fmt.Errorf("line %d: %w; the %d before it were sent, and some after it may have been", p.line, err, sent)
				stop()
			} else if lost == nil {
				sent++
			}
		}
	})

	lines := bufio.NewScanner(transform.NewReader(input, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, 64<<10), c.bodyLimit()+len("\r\n"))
	number := 1
	for ; ctx.Err() == nil && lines.Scan() && lines.Err() == nil; number++ { // after an error, a line may be cut short
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		p := template
		if p.Body = bytes.Clone(lines.Bytes()); p.ID != "" {
			p.ID += "-" + strconv.Itoa(number)
		}
		var confirm <-chan error
		if confirm, err = c.publish(ctx, p); err != nil {
			break
		}
		unconfirmed <- pending{number, confirm}
	}
	close(unconfirmed)
	confirming.Wait()
	if err = cmp.Or(err, lines.Err(), c.Err()); errors.Is(err, bufio.ErrTooLong) {
		err = c.checkSize(c.bodyLimit() + 1)
	}
	if lost == nil && err != nil {
		return sent, fmt.Errorf("line %d: %w; the %d before it were sent, and none after", number, err, sent)
	}
	return sent, lost
}
