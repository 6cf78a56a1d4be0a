package kube

import (
	"context"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// Most of what a change to a pod costs is waking for it. So the watch of pods has a connection
// of its own, which is read at once while changes are rare, and in batches while they stream.
const (
	// A stream is read paceRate times a second, after paceBurst reads without a wait.
	paceRate, paceBurst = 5, 50
	// hurrySpan is how long it is read without a wait once someone needs the latest.
	hurrySpan = 20 * time.Millisecond
	// paceBuffer is the most that one read takes in.
	paceBuffer = 64 << 10
	// No wait follows a read of paceBacklog, which may have left more behind. It is well below TCP's
	// first receive window, of under 64 KiB: a full window holds the rest back at the sender.
	paceBacklog = paceBuffer / 2
)

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// pace decides when connections are read.
type pace struct {
	reads   *rate.Limiter
	hurried chan struct{}
	// hurriedAt is in Unix nanoseconds.
	hurriedAt atomic.Int64
}

func newPace() *pace {
	return &pace{reads: rate.NewLimiter(paceRate, paceBurst), hurried: make(chan struct{}, 1)}
}

// Hurry has the changes to pods that have arrived taken in now.
func (c *Client) Hurry() {
	c.pace.hurriedAt.Store(time.Now().UnixNano())
	select {
	case c.pace.hurried <- struct{}{}:
	default:
	}
}

func (p *pace) wait() {
	if p.reads.Allow() || time.Since(time.Unix(0, p.hurriedAt.Load())) < hurrySpan {
		return
	}
	select {
	case <-p.hurried:
	case <-time.After(time.Second / paceRate):
		p.reads.Allow() // this read is the one that the wait has earned
	}
}

// over returns a dial whose connections keep the pace. Nil stands for client-go's own dial.
func (p *pace) over(dial dialFunc) dialFunc {
	if dial == nil {
		dial = (&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &pacedConn{Conn: conn, pace: p, buffer: make([]byte, paceBuffer)}, nil
	}
}

type pacedConn struct {
	net.Conn
	pace           *pace
	buffer, unread []byte
	// drained says that the last read took all that had arrived.
	drained bool
}

func (c *pacedConn) Read(into []byte) (int, error) {
	if len(c.unread) == 0 {
		if c.drained {
			c.pace.wait()
		}
		n, err := c.Conn.Read(c.buffer)
		if n == 0 {
			return 0, err
		}
		c.unread, c.drained = c.buffer[:n], n < paceBacklog
	}
	n := copy(into, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}
