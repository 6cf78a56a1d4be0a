package server

import (
	"context"
	"errors"
	"net"
	"net/http"

	"k8s.io/utils/lru"
)

// docs/development/security.md states these bounds.
const (
	maxConnections = 384
	maxHeaderBytes = 16 << 10
	// maxHeaderLines is needed too: parsed, a short line takes twenty times its size.
	maxHeaderLines = 100
)

var errHeaderLines = errors.New("the request has too many header lines")

// boundedListener keeps at most maxConnections open. A new one closes the one that
// has been silent or busy for longest: refusing it would let whoever holds
// connections open shut out the event source and the probes.
type boundedListener struct {
	net.Listener
	open *lru.Cache
}

func bound(listener net.Listener) *boundedListener {
	drop := func(key lru.Key, _ any) { key.(*connection).drop() }
	return &boundedListener{Listener: listener, open: lru.NewWithEvictionFunc(maxConnections, drop)}
}

func (l *boundedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &connection{Conn: conn}, nil
}

// connectionContext is the server's ConnContext hook. The server itself notices a
// closed connection only once the request's body has been read.
func connectionContext(ctx context.Context, conn net.Conn) context.Context {
	ctx, conn.(*connection).cancel = context.WithCancel(ctx)
	return ctx
}

// track is the server's ConnState hook.
func (l *boundedListener) track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		l.open.Add(conn, nil)
	case http.StateActive:
		l.open.Get(conn) // makes it the most recent
	case http.StateIdle:
		l.open.Get(conn)
		conn.(*connection).header = headerCount{}
	case http.StateClosed, http.StateHijacked:
		l.open.Remove(conn)
	}
}

// connection is one that the server reads requests from.
type connection struct {
	net.Conn
	cancel context.CancelFunc
	// header is that of the present request. The server has no read open between two requests.
	header headerCount
}

func (c *connection) drop() {
	c.cancel()
	_ = c.Close() // it may be closed already
}

// Read refuses a header of too many lines before the server has parsed them.
func (c *connection) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.header.add(p[:n])
	if c.header.lines > maxHeaderLines {
		return 0, errHeaderLines
	}
	return n, err
}

// CloseWrite lets the server end a reply to a client that is still writing.
func (c *connection) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}

// headerCount counts the lines up to the first empty one.
type headerCount struct {
	lines         int
	inLine, ended bool
}

func (h *headerCount) add(text []byte) {
	for _, b := range text {
		switch {
		case h.ended:
			return
		case b == '\n':
			h.ended = !h.inLine && h.lines > 0
			h.inLine = false
			h.lines++
		case b != '\r':
			h.inLine = true
		}
	}
}
