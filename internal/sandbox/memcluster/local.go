package memcluster

import (
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// Local is a cluster with no socket and no goroutine. Its caller carries the
// requests, and runs the controllers with [Cluster.Settle]. It needs no closing.
type Local struct{ *Cluster }

// NewLocal returns a new one.
func NewLocal(opts Options) (Local, error) {
	c, err := newCluster(opts)
	return Local{c}, err
}

func (l Local) ServeHTTP(w http.ResponseWriter, r *http.Request) { l.serveHTTP(w, r) }

// Change is one write. After a deletion, Object and JSON are the last state.
// Neither may be modified.
type Change struct {
	// Resource is a plural, such as pods.
	Resource string
	Type     watch.EventType
	// Object is typed only if it is built in.
	Object metav1.Object
	JSON   []byte
}

// ChangesSince returns the writes after a resourceVersion, one for each version.
func (l Local) ChangesSince(version int) ([]Change, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	history, err := l.store.changesSince(int64(version))
	changes := make([]Change, len(history))
	for i, c := range history {
		changes[i] = Change{Resource: c.resource.plural, Type: c.kind, Object: c.after.object, JSON: c.after.json}
	}
	return changes, err
}
