package faults

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/memcluster"
)

// stream is the body of a watch. The loop feeds it one event at a time.
type stream struct {
	ctx      context.Context
	resource string
	// binary says that events come as protobuf, as a real server sends those of built-in kinds.
	binary bool
	frames chan []byte
	unread []byte
	// backlog is on its way, and arrives no sooner than stalled.
	backlog [][]byte
	stalled time.Time
}

func (w *stream) Read(buf []byte) (int, error) {
	if len(w.unread) == 0 {
		select {
		case w.unread = <-w.frames:
		case <-w.ctx.Done():
		}
		if len(w.unread) == 0 {
			return 0, io.EOF
		}
	}
	n := copy(buf, w.unread)
	w.unread = w.unread[n:]
	return n, nil
}

func (w *stream) Close() error { return nil }

func (s *sim) openWatch(c *call) reply {
	w := &stream{
		ctx: c.Context(), resource: path.Base(c.URL.Path),
		binary: !strings.Contains(c.URL.Path, api.GroupVersion.Group), frames: make(chan []byte, 1),
	}
	p := c.from
	p.watches = append(slices.DeleteFunc(p.watches, func(old *stream) bool { return old.resource == w.resource }), w)
	version, err := strconv.Atoi(c.URL.Query().Get("resourceVersion"))
	s.must(err)
	for _, change := range s.history[version:] {
		if change.Resource == w.resource {
			s.feed(p, w, s.frame(w, change))
		}
	}
	r := reply{status: http.StatusOK, header: http.Header{"Content-Type": {runtime.ContentTypeJSON}}, stream: w}
	if w.binary {
		r.header.Set("Content-Type", runtime.ContentTypeProtobuf+";stream=watch")
	}
	return r
}

func (s *sim) frame(w *stream, c memcluster.Change) []byte {
	if !w.binary {
		return fmt.Appendf(nil, `{"type":%q,"object":%s}`, c.Type, c.JSON)
	}
	object, err := runtime.Encode(protobuf.NewSerializer(kube.Scheme, kube.Scheme), c.Object.(runtime.Object))
	s.must(err)
	event, err := (&metav1.WatchEvent{Type: string(c.Type), Object: runtime.RawExtension{Raw: object}}).Marshal()
	s.must(err)
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(event))), event...)
}

// broadcast sends a change to every watch of its kind.
func (s *sim) broadcast(c memcluster.Change) {
	var frame []byte
	for _, p := range s.running {
		for _, w := range p.watches {
			if w.resource != c.Resource {
				continue
			}
			if frame == nil {
				frame = s.frame(w, c)
			}
			if s.strikes(staleCache, 0.04) {
				w.stalled = time.Now().Add(s.within(maxStall))
			}
			if s.strikes(brokenWatch, 0.01) {
				s.feed(p, w, nil)
			}
			s.feed(p, w, frame)
		}
	}
}

// stall holds up every watch of a kind.
func (s *sim) stall(resource string) {
	for _, p := range s.running {
		for _, w := range p.watches {
			if w.resource == resource {
				w.stalled = time.Now().Add(s.within(maxStall))
			}
		}
	}
}

// feed queues a frame. An empty one ends the watch.
func (s *sim) feed(p *process, w *stream, frame []byte) {
	w.backlog = append(w.backlog, frame)
	s.after(max(0, time.Until(w.stalled))+s.within(latency), func() {
		p.whenAwake(func() {
			if w.ctx.Err() == nil {
				w.frames <- w.backlog[0]
				w.backlog = w.backlog[1:]
			}
		})
	})
}
