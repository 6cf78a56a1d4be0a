package memcluster

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

type watchEvent struct {
	Type   watch.EventType `json:"type"`
	Object any             `json:"object"`
}

// serveWatch follows the history at the client's own pace, so a slow client
// never holds up a write. It returns an error only before the stream starts.
func (c *Cluster) serveWatch(w http.ResponseWriter, q *query) error {
	if q.opts.SendInitialEvents != nil {
		return statusError(http.StatusUnprocessableEntity, metav1.StatusReasonInvalid,
			"sendInitialEvents is not supported: list, then watch")
	}
	ctx := q.Context()
	if seconds := q.opts.TimeoutSeconds; seconds != nil && *seconds > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(*seconds)*time.Second)
		defer cancel()
	}
	events, version, err := c.initialEvents(q)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	for send(w, events) {
		var changes []change
		changes, err = c.awaitChanges(ctx, version)
		if ctx.Err() != nil {
			break
		}
		if err == nil {
			version += int64(len(changes))
			events, err = q.eventsFor(changes)
		}
		if err != nil {
			send(w, []watchEvent{{watch.Error, statusOf(err)}})
			break
		}
	}
	return nil
}

// initialEvents reports what exists to a watch that names no version.
func (c *Cluster) initialEvents(q *query) (events []watchEvent, version int64, err error) {
	if q.version > 0 {
		return nil, q.version, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	entries, err := c.store.listAt(q.resource, c.store.version, q.matches)
	for _, e := range entries {
		events = append(events, watchEvent{watch.Added, q.render(e)})
	}
	return events, c.store.version, err
}

func (c *Cluster) awaitChanges(ctx context.Context, version int64) ([]change, error) {
	for {
		c.mu.Lock()
		changes, err := c.store.changesSince(version)
		changed := c.store.changed
		c.mu.Unlock()
		if err != nil || len(changes) > 0 {
			return changes, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// eventsFor shows changes through the query's selectors: an object that starts
// to match is added, and one that stops matching is deleted.
func (q *query) eventsFor(changes []change) ([]watchEvent, error) {
	var events []watchEvent
	for _, c := range changes {
		if c.resource != q.resource {
			continue
		}
		switch before, after := q.matches(c.before), c.kind != watch.Deleted && q.matches(c.after); {
		case before && after:
			events = append(events, watchEvent{watch.Modified, q.render(c.after)})
		case after:
			events = append(events, watchEvent{watch.Added, q.render(c.after)})
		case before && c.kind == watch.Deleted:
			events = append(events, watchEvent{watch.Deleted, q.render(c.after)})
		case before:
			last, err := encode(q.resource, clone(c.before.object), c.after.object.GetResourceVersion())
			if err != nil {
				return nil, err
			}
			events = append(events, watchEvent{watch.Deleted, q.render(last)})
		}
	}
	return events, nil
}

// send says whether the client is still there.
func send(w http.ResponseWriter, events []watchEvent) bool {
	encoder := json.NewEncoder(w)
	for _, event := range events {
		if encoder.Encode(event) != nil {
			return false
		}
	}
	return http.NewResponseController(w).Flush() == nil
}
