package wasmworker

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/wasmworker/wasmworker/sdk/go/internal/hostcall"
)

func init() { slog.SetDefault(slog.New(logHandler{})) }

// logHandler logs "message key=value". The host adds the time, the level and the message's id. It
// holds the calls of With that made it, so that each line can have a buffer of its own.
type logHandler []func(slog.Handler) slog.Handler

func (logHandler) Enabled(context.Context, slog.Level) bool { return true }

func (h logHandler) Handle(ctx context.Context, r slog.Record) error {
	line := bytes.NewBufferString(r.Message + " ")
	var attrs slog.Handler = slog.NewTextHandler(line, &slog.HandlerOptions{ReplaceAttr: hideBuiltIns})
	for _, with := range h {
		attrs = with(attrs)
	}
	r.Message, r.Time = "", time.Time{}
	err := attrs.Handle(ctx, r)
	hostcall.Log(int32(min(max((r.Level-slog.LevelDebug)/4, 0), 3)), bytes.TrimRight(line.Bytes(), " \n"))
	return err
}

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return append(slices.Clip(h), func(inner slog.Handler) slog.Handler { return inner.WithAttrs(slices.Clone(attrs)) })
}

func (h logHandler) WithGroup(name string) slog.Handler {
	return append(slices.Clip(h), func(inner slog.Handler) slog.Handler { return inner.WithGroup(name) })
}

func hideBuiltIns(groups []string, a slog.Attr) slog.Attr {
	_, isLevel := a.Value.Any().(slog.Level)
	if len(groups) == 0 && (a.Key == slog.LevelKey && isLevel || a.Key == slog.MessageKey && a.Value.String() == "") {
		return slog.Attr{}
	}
	return a
}
