package settings

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"k8s.io/klog/v2"

	"sluice.dev/sluice/internal/display"
)

// logSettings serve every command.
//
// +settings SLUICE Logs and traces
type logSettings struct {
	// LogLevel is `debug`, `info`, `warn` or `error`. `debug` logs every event with its outcome.
	LogLevel logLevel `split_words:"true" default:"info"`
	// LogFormat is `json` or `text`. Logs go to standard error.
	LogFormat string `split_words:"true" default:"json"`
}

type logLevel slog.Level

func (l *logLevel) Decode(text string) error {
	if (*slog.Level)(l).UnmarshalText([]byte(text)) != nil {
		return errors.New("want debug, info, warn or error")
	}
	return nil
}

// Logger also takes over client-go's log, so that all lines have one format.
func Logger(w io.Writer) (*slog.Logger, error) {
	s, err := load[logSettings](prefix)
	if err != nil {
		return nil, err
	}
	options := &slog.HandlerOptions{Level: slog.Level(s.LogLevel), ReplaceAttr: display.EscapeAttr}
	var log *slog.Logger
	switch strings.ToLower(s.LogFormat) {
	case "json":
		log = slog.New(slog.NewJSONHandler(w, options))
	case "text":
		log = slog.New(slog.NewTextHandler(w, options))
	default:
		return nil, fmt.Errorf("SLUICE_LOG_FORMAT is %.60q: want json or text", s.LogFormat)
	}
	klog.SetSlogLogger(log)
	return log, nil
}
