// Package logging backs slog, through which core and the adapters log, with hclog.
package logging

import (
	"context"
	"io"
	"log/slog"

	"github.com/hashicorp/go-hclog"
)

// New returns a logger that writes what is at or above level to w.
func New(w io.Writer, level slog.Level) *slog.Logger {
	backend := hclog.New(&hclog.LoggerOptions{Name: "parallel-cc", Output: w, Level: hclog.Trace, TimeFormat: "15:04:05.000"})
	return slog.New(handler{backend: backend, level: level})
}

type handler struct {
	backend hclog.Logger
	level   slog.Level
	prefix  string
}

func (h handler) Enabled(_ context.Context, level slog.Level) bool { return level >= h.level }

func (h handler) Handle(_ context.Context, record slog.Record) error {
	backend := h.backend
	record.Attrs(func(attr slog.Attr) bool {
		backend = with(backend, h.prefix, attr)
		return true
	})
	// slog's levels are 4 apart, and hclog's 1.
	level := min(max(hclog.Info+hclog.Level(record.Level/4), hclog.Trace), hclog.Error)
	backend.Log(level, record.Message)
	return nil
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		h.backend = with(h.backend, h.prefix, attr)
	}
	return h
}

func (h handler) WithGroup(name string) slog.Handler {
	if name != "" {
		h.prefix += name + "."
	}
	return h
}

// with flattens groups into dotted keys, since hclog has none.
func with(backend hclog.Logger, prefix string, attr slog.Attr) hclog.Logger {
	value := attr.Value.Resolve()
	if value.Kind() != slog.KindGroup {
		return backend.With(prefix+attr.Key, value.Any())
	}
	if attr.Key != "" {
		prefix += attr.Key + "."
	}
	for _, member := range value.Group() {
		backend = with(backend, prefix, member)
	}
	return backend
}
