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
	"github.com/wasmworker/wasmworker/internal/service"
)

// sendLines publishes each line like template, and returns how many the broker confirmed. It reads on
// while confirms are out, and stops at the first failure.
func (c *call) sendLines(template broker.Publication, input io.Reader, invalid *invalids) (sent int64, err error) {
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
	lines.Split(scanLines)
	number, first := 1, true
	for ; ctx.Err() == nil && lines.Scan() && lines.Err() == nil; number++ { // after an error, a line may be cut short
		text := bytes.TrimSpace(lines.Bytes())
		if len(text) == 0 {
			continue
		}
		if first && (string(text) == "[" || string(text) == "{" || bytes.HasPrefix(text, []byte("```"))) {
			err = service.BadInput("%.10q starts a document of many lines, but each line must be a whole message (`jq -c '.[]'` makes lines of a JSON array)", text)
			break
		}
		first = false
		p := template
		p.Frozen = true
		if p.Body = bytes.Clone(lines.Bytes()); p.ID != "" {
			p.ID += "-" + strconv.Itoa(number)
		}
		invalid.check(p.Body, number)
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

// scanLines is bufio.ScanLines, for which a lone CR ends a line too.
func scanLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	advance, line, err = bufio.ScanLines(data, atEOF)
	if line == nil {
		line = data[:max(len(data)-1, 0)] // a last CR may be half of a CRLF
	}
	if end := bytes.IndexByte(line, '\r'); end >= 0 {
		return end + 1, line[:end], nil
	} else if advance == 0 {
		return 0, nil, err
	}
	return advance, line, err
}
