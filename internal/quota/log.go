package quota

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// LogRate bounds the lines that a tenant's workers log, their handlers' and their own alike.
type LogRate struct {
	limiter *rate.Limiter
	notices *rate.Limiter
	dropped atomic.Int64
}

// NewLogRate returns a bound of so many lines a second.
func NewLogRate(perSecond float64) *LogRate {
	return &LogRate{limiter: rate.NewLimiter(rate.Limit(perSecond), burst(perSecond)), notices: rate.NewLimiter(rate.Every(time.Second), 1)}
}

// Set changes the bound.
func (l *LogRate) Set(perSecond float64) {
	l.limiter.SetLimit(rate.Limit(perSecond))
	l.limiter.SetBurst(burst(perSecond))
}

func burst(perSecond float64) int { return 10 + int(min(perSecond, 1e6)) }

// Wrap returns a handler that drops the lines past the bound, and says that it does.
func (l *LogRate) Wrap(next slog.Handler) slog.Handler { return limited{next, l} }

type limited struct {
	slog.Handler
	rate *LogRate
}

func (l limited) WithAttrs(attrs []slog.Attr) slog.Handler {
	return l.rate.Wrap(l.Handler.WithAttrs(attrs))
}

func (l limited) WithGroup(name string) slog.Handler { return l.rate.Wrap(l.Handler.WithGroup(name)) }

func (l limited) Handle(ctx context.Context, r slog.Record) error {
	if l.rate.limiter.Allow() {
		return l.Handler.Handle(ctx, r)
	}
	if l.rate.dropped.Add(1); !l.rate.notices.Allow() {
		return nil
	}
	notice := slog.NewRecord(r.Time, slog.LevelWarn, "lines were dropped: the tenant is at its log_rate", 0)
	notice.AddAttrs(slog.Int64("dropped", l.rate.dropped.Swap(0)))
	return l.Handler.Handle(ctx, notice)
}
