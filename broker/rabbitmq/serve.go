package rabbitmq

import "time"

// linger is how long an acknowledgement waits for others. Each frame is a command in a quorum queue's
// log. No delivery waits with it: a batch is only a part of the prefetch.
const linger = 5 * time.Millisecond

// serve does what the mailbox asks. due says that acks have lingered long enough.
func (c *consumer) serve(due bool) error {
	mail := c.readMail(due)
	if mail.stop && !c.stopped {
		if err := c.stop(); err != nil {
			return err
		}
	}
	if mail.prefetch > 0 && c.turn == nil {
		c.options.Prefetch = mail.prefetch
	}
	if err := c.resize(); err != nil {
		return err
	}
	c.release(mail.releases)
	c.settleCopies(mail.copies)
	// Acks behind a gap take a frame each. They wait a while for it to close, unless they would leave
	// a shallow prefetch idle.
	c.acks.send(len(mail.copies) > 0 || c.batch() == 1)
	if c.acks.stuck(time.Now()) || c.batch() < maxAckBatch && len(c.acks.pending) > c.options.Prefetch/2 {
		c.acks.send(true)
	}
	c.closing = mail.close
	return nil
}

const maxAckBatch = 128

func (c *consumer) batch() int { return min(max(c.options.Prefetch/4, 1), maxAckBatch) }

// readMail collects the mailbox. An ack after a pause is sent at once. Those that follow it closely
// wait until there is a batch, or the timer ends.
func (c *consumer) readMail(due bool) mailbox {
	mail, acks := c.collect(&c.acks.pending, c.batch())
	c.held -= acks
	switch {
	case due && acks == 0 && len(c.acks.pending) == 0:
		// Nothing flows, so the next ack must wake us; and one may have come just now.
		c.lingering = false
		c.mu.Lock()
		c.wakeAt = 1
		late := len(c.mail.acks) > 0
		c.mu.Unlock()
		if late {
			c.signal()
		}
	case due || !c.lingering:
		c.lingering = true
		c.timer.Reset(linger)
	}
	return mail
}
