package memcluster

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
)

// query is a list or watch request.
type query struct {
	*request
	opts   metav1.ListOptions
	labels labels.Selector
	fields fields.Selector
	// version is the resourceVersion asked for, or 0 for none in particular.
	version int64
}

// position is the content of a continue token.
type position struct {
	Version int64  `json:"version"`
	After   string `json:"after"`
}

type list struct {
	metav1.TypeMeta
	Metadata metav1.ListMeta `json:"metadata"`
	Items    []any           `json:"items"`
}

func (c *Cluster) serveCollection(w http.ResponseWriter, req *request) error {
	q, err := parseQuery(req)
	if err != nil {
		return err
	}
	if q.opts.Watch {
		return c.serveWatch(w, q)
	}
	page, err := c.list(q)
	if err != nil {
		return err
	}
	writeJSON(w, http.StatusOK, page)
	return nil
}

func parseQuery(req *request) (*query, error) {
	q, values := &query{request: req}, req.URL.Query()
	err := metav1.Convert_url_Values_To_v1_ListOptions(&values, &q.opts, nil)
	if err != nil {
		return nil, badRequest("read the query", err)
	}
	q.labels, err = labels.Parse(q.opts.LabelSelector)
	if err != nil {
		return nil, badRequest("read labelSelector", err)
	}
	q.fields, err = fields.ParseSelector(q.opts.FieldSelector)
	if err != nil {
		return nil, badRequest("read fieldSelector", err)
	}
	for _, requirement := range q.fields.Requirements() {
		if !selectableFields(req.resource.newObject()).Has(requirement.Field) {
			return nil, apierrors.NewBadRequest(fmt.Sprintf("field label not supported: %q", requirement.Field))
		}
	}
	if q.opts.ResourceVersion != "" {
		q.version, err = strconv.ParseInt(q.opts.ResourceVersion, 10, 64)
		if err != nil || q.version < 0 {
			return nil, apierrors.NewBadRequest(fmt.Sprintf("resourceVersion %q is not a version", q.opts.ResourceVersion))
		}
	}
	return q, nil
}

func (q *query) matches(e *entry) bool {
	return e != nil &&
		(q.namespace == "" || q.namespace == e.object.GetNamespace()) &&
		(q.labels.Empty() || q.labels.Matches(labels.Set(e.object.GetLabels()))) &&
		(q.fields.Empty() || q.fields.Matches(selectableFields(e.object)))
}

// list returns one page. Every page of a list shows the version of the first.
func (c *Cluster) list(q *query) (*list, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	from, err := q.start(c.store.version)
	if err != nil {
		return nil, err
	}
	entries, err := c.store.listAt(q.resource, from.Version, func(e *entry) bool { return e.key > from.After && q.matches(e) })
	if err != nil {
		return nil, err
	}
	page := &list{
		TypeMeta: metav1.TypeMeta{APIVersion: q.resource.gvk().GroupVersion().String(), Kind: q.resource.kind + "List"},
		Metadata: metav1.ListMeta{ResourceVersion: strconv.FormatInt(from.Version, 10)},
		Items:    []any{},
	}
	if q.wantsMetadata() {
		page.TypeMeta = metav1.TypeMeta{APIVersion: metav1.SchemeGroupVersion.String(), Kind: "PartialObjectMetadataList"}
	}
	// Like a real server's cache, version "0" ignores the limit.
	if limit := q.opts.Limit; limit > 0 && int64(len(entries)) > limit && q.opts.ResourceVersion != "0" {
		entries = entries[:limit]
		token, err := json.Marshal(position{Version: from.Version, After: entries[limit-1].key})
		if err != nil {
			return nil, fmt.Errorf("encode the continue token: %w", err)
		}
		page.Metadata.Continue = base64.RawURLEncoding.EncodeToString(token)
	}
	for _, e := range entries {
		page.Items = append(page.Items, q.render(e))
	}
	return page, nil
}

func (q *query) start(latest int64) (position, error) {
	switch {
	case q.opts.Continue != "":
		var from position
		token, err := base64.RawURLEncoding.DecodeString(q.opts.Continue)
		if err == nil {
			err = json.Unmarshal(token, &from)
		}
		return from, badRequest("read the continue token", err)
	case q.version > latest:
		err := apierrors.NewTimeoutError(fmt.Sprintf("Too large resource version: %d, current: %d", q.version, latest), 1)
		err.ErrStatus.Details.Causes = []metav1.StatusCause{
			{Type: metav1.CauseTypeResourceVersionTooLarge, Message: "Too large resource version"},
		}
		return position{}, err
	case q.opts.ResourceVersionMatch == metav1.ResourceVersionMatchExact:
		return position{Version: q.version}, nil
	}
	return position{Version: latest}, nil
}

func (r *request) wantsMetadata() bool {
	return strings.Contains(r.Header.Get("Accept"), "as=PartialObjectMetadata")
}

// render returns an object in the form that the client asked for.
func (r *request) render(e *entry) any {
	if !r.wantsMetadata() {
		return jsontext.Value(e.json)
	}
	partial := *meta.AsPartialObjectMetadata(e.object)
	partial.TypeMeta = metav1.TypeMeta{APIVersion: metav1.SchemeGroupVersion.String(), Kind: "PartialObjectMetadata"}
	return partial
}
