package rabbitmq

import (
	"context"
	"fmt"
	"time"
)

const healthTimeout = 5 * time.Second

// Health returns nil if the broker would take a publication now. It reconnects if it has to.
func (b *Broker) Health(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	err := b.health(limited)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return fmt.Errorf("RabbitMQ has not answered for %s", healthTimeout)
	}
	return err
}

func (b *Broker) health(ctx context.Context) error {
	for _, l := range []*link{b.control, b.consuming} {
		if l.current.Load() != nil {
			if _, err := l.get(ctx); err != nil {
				return err
			}
		}
	}
	conn, err := b.publishing.get(ctx)
	if err != nil {
		return err
	}
	// The broker tells a connection of an alarm only once it publishes.
	alarm := *conn.alarm.Load()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(alarm, cancel)()
	if alarm.Err() == nil {
		_, err = share(ctx, &conn.flights, "health", func() (bool, error) { return true, conn.rehearse("", "", 1) })
	}
	if alarm.Err() != nil {
		return context.Cause(alarm)
	}
	if out := b.outlet.Load(); err == nil && out != nil {
		return out.stuck()
	}
	return err
}

// blocked reports whether an alarm is known to hold up publications.
func (b *Broker) blocked() bool {
	conn := b.publishing.up()
	return conn != nil && conn.blocked()
}
