package rabbitmq

import (
	"fmt"
	"time"

	"github.com/wasmworker/wasmworker/broker"
)

// A quorum queue is read in windows, each by a consumer of its own, and one window is in memory at a
// time. The queue returns the messages of up to 32 consumers in the order of their tags.
const minWindow, maxWindows = 1024, 32

// Where messages are at rest, memory matters more than that order. A small first window shows how
// large they are, and each later one takes about lookBytes if they go on like that.
const firstWindow, lookBytes = 8, 32 << 20

// take returns the next messages of the queue, and sets left to 0 at its end.
func (l *look) take() ([]taken, error) {
	if l.facts.kind != classic || l.alone() && l.facts.lasting {
		return l.takeWindow()
	}
	// A classic queue keeps its order however it is read, and a consumer that came and went would take
	// an auto-delete queue with it.
	raw, found, err := l.ch.Get(l.queue, false)
	if l.left--; !found {
		if l.left = 0; err == nil && l.alone() {
			err = busy(l.queue)
		}
		return nil, l.ch.explain(err)
	}
	plain(raw.Headers)
	return []taken{decode(&raw)}, nil
}

func (l *look) windowSize() int {
	size := min(l.left, max(minWindow, l.left/max(maxWindows-l.windows, 1)+1), broker.MaxPrefetch)
	switch {
	case !l.alone():
		return size
	case l.windows == 0:
		return min(size, firstWindow)
	}
	return min(size, max(lookBytes/l.meanSize, 1))
}

// takeWindow cancels its consumer before anything is acknowledged. So the queue sends no more than is
// asked for, and nothing is charged a return without being seen.
func (l *look) takeWindow() ([]taken, error) {
	size := l.windowSize()
	l.windows++
	source, err := l.ch.tap(l.queue, size, nil, nil)
	if err != nil {
		return nil, err
	}
	window, err := l.fill(source, size)
	if err != nil {
		return nil, err
	}
	last, err := source.cancel()
	if err != nil {
		return nil, err
	}
	window = append(window, last...)
	bytes := 0
	for _, m := range window {
		bytes += len(m.Body)
	}
	l.meanSize = 1 + bytes/max(len(window), 1)
	if l.left -= size; len(window) < size {
		l.left = 0
	}
	return window, nil
}

// fill waits for size deliveries, or until the queue has no more for us.
func (l *look) fill(source *tap, size int) ([]taken, error) {
	const quiet, stall = 10 * time.Millisecond, 5 * time.Second
	ticker := time.NewTicker(quiet)
	defer ticker.Stop()
	window := make([]taken, 0, size)
	seen, empty, progress := 0, 0, time.Now()
	for len(window) < size {
		select {
		case <-source.ready:
			window = append(window, source.take()...)
			continue
		case <-source.ended:
			return nil, l.ch.explain(notFound("queue", l.queue))
		case <-ticker.C:
		}
		if len(window) != seen {
			seen, empty, progress = len(window), 0, time.Now()
			continue
		}
		q, err := l.ch.count(l.queue)
		if err != nil {
			return nil, err
		}
		// An answer can overtake deliveries, so one is not enough.
		if q.Messages == 0 {
			empty++
		}
		switch {
		case empty > 2 && l.alone() && q.Consumers > l.windows:
			return nil, busy(l.queue)
		case empty > 2 && !l.alone(), empty > 100:
			return window, nil
		case q.Messages > 0 && time.Since(progress) > stall:
			return nil, fmt.Errorf("%w, as its single active consumer", busy(l.queue))
		}
	}
	return window, nil
}
