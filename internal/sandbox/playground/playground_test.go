package playground

import (
	"io"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"testing"
)

func TestAnUnusablePortIsAClearError(t *testing.T) {
	busy, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer busy.Close()
	for port, want := range map[string]string{
		strconv.Itoa(busy.Addr().(*net.TCPAddr).Port): "is in use: set PORT", "http": `PORT is "http"`,
	} {
		t.Setenv("PORT", port)
		if err := Run(t.Context(), io.Discard, slog.New(slog.DiscardHandler), InMemory); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("PORT=%s: got %v, want %q", port, err, want)
		}
	}
}
