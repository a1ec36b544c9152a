package rabbitmq

import "time"

// linger is the longest that an acknowledgement waits for others.
const linger = time.Millisecond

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
	// Acks behind a gap wait for it to close, unless that would leave the prefetch idle.
	c.acks.send(due || len(mail.copies) > 0 || c.batch() == 1 || len(c.acks.pending) > c.options.Prefetch/2)
	c.closing = mail.close
	return nil
}

func (c *consumer) batch() int { return min(max(c.options.Prefetch/4, 1), 256) }

// readMail collects the mailbox. An ack after a pause is sent at once. Those that follow it closely
// wait until there is a batch, or the timer ends.
func (c *consumer) readMail(due bool) mailbox {
	mail, acks := c.collect(&c.acks.pending, c.batch())
	c.held -= acks
	switch {
	case due && acks == 0:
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
