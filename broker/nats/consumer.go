package nats

import (
	"context"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/wasmworker/wasmworker/internal/natslink"
)

// A work-queue stream takes one consumer for a subject, and that is the lock on a queue. Shared
// subscribers join the one that is there. An exclusive one makes its own, or waits until it can. A
// consumer whose subscribers are gone is replaced, under a new name: what they held is then first in
// line at once, in order, and any that come back find their consumer deleted.
const (
	sharedPrefix    = "shared-"
	exclusivePrefix = "exclusive-"
)

type timing struct {
	// beat is how often a subscription looks after its deliveries and its consumer.
	beat time.Duration
	// silence ends a subscription that has not heard from its consumer. It is less than lease.
	silence time.Duration
	// lease is how long others wait for a host that may be alive before they take what it holds.
	lease time.Duration
	// standby is how often a waiting subscription looks for its turn.
	standby time.Duration
}

var defaultTiming = timing{beat: time.Second, silence: 10 * time.Second, lease: 15 * time.Second, standby: 200 * time.Millisecond}

// consumer returns the queue's consumer, or nil.
func (q queue) consumer(ctx context.Context, c *natslink.Conn) (*jetstream.ConsumerInfo, error) {
	var list struct{ Consumers []*jetstream.ConsumerInfo }
	if err := c.API(ctx, "CONSUMER.LIST."+q.stream, nil, &list); err != nil {
		return nil, err
	}
	for _, consumer := range list.Consumers {
		if strings.HasPrefix(consumer.Name, sharedPrefix) || strings.HasPrefix(consumer.Name, exclusivePrefix) {
			return consumer, nil
		}
	}
	return nil, nil
}

func (q queue) deleteConsumer(ctx context.Context, c *natslink.Conn, name string) error {
	err := c.API(ctx, "CONSUMER.DELETE."+q.stream+"."+name, nil, nil)
	if natslink.Code(err) == natslink.CodeConsumerNotFound {
		return nil
	}
	return err
}

// rival is the consumer that a subscription waits for.
type rival struct {
	name  string
	heard time.Time
}

// attach gives the subscription a consumer, and reports false if it must wait for its turn.
func (s *subscription) attach(ctx context.Context) (bool, error) {
	if s.rival.name != "" {
		// Standing by costs one ping.
		if there, err := ping(ctx, s.conn, s.rival.name); there == present || err != nil {
			s.rival.heard = time.Now()
			return false, err
		}
	}
	for range 3 { // others may be attaching too
		other, err := s.q.consumer(ctx, s.conn)
		if err != nil {
			return false, err
		}
		if other != nil {
			if settled, attached, err := s.meet(ctx, other); settled || err != nil {
				return attached, err
			}
		}
		if err := s.create(ctx); natslink.Code(err) != natslink.CodeConsumerNotUnique {
			return err == nil, err
		}
	}
	return false, nil
}

// meet joins, waits for or removes the consumer that a queue has. It has settled nothing in the last case.
func (s *subscription) meet(ctx context.Context, other *jetstream.ConsumerInfo) (settled, attached bool, err error) {
	there, err := ping(ctx, s.conn, other.Name)
	if err != nil {
		return true, false, err
	}
	shared := strings.HasPrefix(other.Name, sharedPrefix)
	if shared && !s.exclusive && there != absent {
		if err := s.attend(other.Name); err != nil {
			return true, false, err
		}
		return true, true, s.learnPast(ctx)
	}
	if there == present || other.Name != s.rival.name {
		s.rival = rival{other.Name, time.Now()}
	}
	// In a cluster, a host that seems absent may be running on the far side of a partition.
	certain := there == absent && (s.conn.ConnectedClusterName() == "" || shared && !s.exclusive)
	if !certain && time.Since(s.rival.heard) < s.b.timing.lease {
		return true, false, nil
	}
	if err := s.q.markHeld(ctx, s.conn, other.Delivered.Stream); err != nil {
		return true, false, err
	}
	return false, false, s.q.deleteConsumer(ctx, s.conn, other.Name)
}

func (s *subscription) create(ctx context.Context) (err error) {
	config := jetstream.ConsumerConfig{
		Durable: sharedPrefix + nuid.Next(), FilterSubject: s.q.due(), AckPolicy: jetstream.AckExplicitPolicy,
		AckWait: s.b.timing.lease, MaxDeliver: -1, MaxAckPending: -1, MaxWaiting: 1 << 16,
		// The embedded server's clients do not outlive it, so its consumers need not, and cost no syncs.
		MemoryStorage: s.b.folder != nil,
	}
	if s.exclusive {
		config.Durable, config.AckWait = exclusivePrefix+nuid.Next(), 10*maxDelay
	}
	forget := func() {}
	if s.b.folder != nil {
		var last uint64
		if last, forget, err = s.b.folder.LastHeld(s.q.stream); err == nil {
			err = s.q.markHeld(ctx, s.conn, last)
		}
		if err != nil {
			return err
		}
	}
	if err := s.attend(config.Durable); err != nil {
		return err
	}
	request := map[string]any{"stream_name": s.q.stream, "config": config, "action": "create"}
	if err := s.conn.API(ctx, "CONSUMER.CREATE."+s.q.stream+"."+config.Durable, request, nil); err != nil {
		s.leave()
		return err
	}
	forget() // their writers had an earlier consumer
	return s.learnPast(ctx)
}

func (s *subscription) attend(name string) (err error) {
	s.consumer = name
	s.presence, err = attend(s.conn, name)
	return err
}

func (s *subscription) leave() {
	if s.presence != nil {
		_ = s.presence.Unsubscribe()
		s.presence = nil
	}
}

// learnPast finds out what earlier subscribers may have held, and what they have finished.
func (s *subscription) learnPast(ctx context.Context) error {
	info, err := streamInfo(ctx, s.conn, s.q.stream, "")
	if err != nil {
		return err
	}
	s.heldBefore = heldUpTo(info)
	if s.b.folder != nil {
		s.heldFile, err = s.b.folder.NewHeld(s.q.stream)
	} else {
		s.stale, err = s.q.removed(ctx, s.conn, info.State)
	}
	return err
}

func (s *subscription) consumerInfo(ctx context.Context) (info jetstream.ConsumerInfo, err error) {
	err = s.conn.API(ctx, "CONSUMER.INFO."+s.q.stream+"."+s.consumer, nil, &info)
	return info, err
}

// detach gives back what is held. The last subscriber removes the consumer, if it can account for all
// that was delivered; if not, the next one treats it as that of a dead host.
func (s *subscription) detach(ctx context.Context) error {
	s.mu.Lock()
	suspect, replies := s.suspect, s.released // which were let go after the settling ended
	for _, h := range s.held {
		suspect, replies = max(suspect, h.seq), append(replies, h.reply)
	}
	alone, received := s.alone, s.received
	s.mu.Unlock()
	if err := s.q.markHeld(ctx, s.conn, suspect); err != nil {
		return err
	}
	s.recorded = true
	if err := s.awaitRemovals(ctx); err != nil {
		return err
	}
	if s.exclusive {
		return s.q.deleteConsumer(ctx, s.conn, s.consumer)
	}

	s.leave()
	if there, err := ping(ctx, s.conn, s.consumer); err != nil {
		return err
	} else if there != absent {
		return s.reply(ctx, replies, nak)
	}
	info, err := s.consumerInfo(ctx)
	if natslink.Code(err) == natslink.CodeConsumerNotFound {
		return nil // the next subscriber was quicker
	}
	if err != nil || info.NumAckPending > 0 && (!alone || info.Delivered.Consumer != received) {
		return err
	}
	return s.q.deleteConsumer(ctx, s.conn, s.consumer)
}
