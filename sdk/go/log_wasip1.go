package wasmworker

import (
	"bytes"
	"context"
	"log/slog"
	"time"

	"github.com/wasmworker/wasmworker/sdk/go/internal/hostcall"
)

func init() {
	attrs := new(bytes.Buffer)
	slog.SetDefault(slog.New(logHandler{attrs: attrs, Handler: slog.NewTextHandler(attrs, &slog.HandlerOptions{
		Level: slog.LevelDebug,
		ReplaceAttr: func(groups []string, a slog.Attr) slog.Attr {
			if a.Key == slog.MessageKey && a.Value.Equal(slog.StringValue("")) {
				return slog.Attr{}
			}
			if _, builtIn := a.Value.Any().(slog.Level); builtIn && a.Key == slog.LevelKey && groups == nil {
				return slog.Attr{}
			}
			return a
		},
	})}))
}

// logHandler logs "message key=value". The host adds the time, the level and the message's id.
type logHandler struct {
	slog.Handler // writes a record's attributes to attrs
	attrs        *bytes.Buffer
}

func (h logHandler) Handle(ctx context.Context, r slog.Record) error {
	line := []byte(r.Message)
	r.Message, r.Time = "", time.Time{}
	err := h.Handler.Handle(ctx, r)
	if attrs := bytes.TrimSpace(h.attrs.Bytes()); len(attrs) > 0 {
		line = append(append(line, ' '), attrs...)
	}
	h.attrs.Reset()
	hostcall.Log(int32(min(max((r.Level-slog.LevelDebug)/4, 0), 3)), line)
	return err
}

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return logHandler{h.Handler.WithAttrs(attrs), h.attrs}
}

func (h logHandler) WithGroup(name string) slog.Handler {
	return logHandler{h.Handler.WithGroup(name), h.attrs}
}
