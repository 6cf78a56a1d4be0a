package memcluster

import (
	"encoding/json"
	"fmt"
	"net/http"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

func (c *Cluster) serveHTTP(w http.ResponseWriter, r *http.Request) {
	c.requests.Add(1)
	if r.Method == http.MethodGet && serveDiscovery(w, r.URL.Path) {
		return
	}
	req, err := parseRequest(w, r)
	if err == nil {
		if req.Method == http.MethodGet && req.name == "" {
			err = c.serveCollection(w, req)
		} else {
			err = c.serveObject(w, req)
		}
	}
	if err != nil {
		writeError(w, err)
	}
}

func (c *Cluster) serveObject(w http.ResponseWriter, req *request) error {
	body, err := c.execute(req)
	if err != nil {
		return err
	}
	code := http.StatusOK
	if req.Method == http.MethodPost {
		code = http.StatusCreated
	}
	writeJSON(w, code, body)
	return nil
}

// execute performs a request on one object, and returns the body of the reply.
func (c *Cluster) execute(req *request) (any, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var (
		s      = c.store
		result *entry
		err    error
	)
	switch method := req.Method; {
	case req.subresource == "eviction":
		return s.serveEviction(req)
	case req.subresource == "scale":
		return s.serveScale(req)
	case method == http.MethodGet:
		result, err = s.get(req.resource, req.namespace, req.name)
	case method == http.MethodPost && req.name == "":
		result, err = s.serveCreate(req)
	case method == http.MethodPut && req.name != "":
		result, err = s.serveUpdate(req, nil)
	case method == http.MethodPatch && req.name != "":
		result, err = s.servePatch(req)
	case method == http.MethodDelete && req.name != "" && req.subresource == "":
		result, err = s.serveDelete(req)
	default:
		err = req.methodNotSupported()
	}
	if err != nil {
		return nil, err
	}
	return req.render(result), nil
}

func (r *request) methodNotSupported() error {
	return apierrors.NewMethodNotSupported(r.resource.groupResource(), r.Method)
}

func (s *store) serveCreate(req *request) (*entry, error) {
	o, err := req.object()
	if err != nil {
		return nil, err
	}
	return s.create(req.resource, o)
}

// serveUpdate stores the body. patched is the object it was derived from, if any.
func (s *store) serveUpdate(req *request, patched object) (*entry, error) {
	o, err := req.object()
	if err != nil {
		return nil, err
	}
	if patched != nil {
		if o.GetResourceVersion() == "" {
			o.SetResourceVersion(patched.GetResourceVersion())
		}
		if o.GetUID() != "" && o.GetUID() != patched.GetUID() && o.GetResourceVersion() == patched.GetResourceVersion() {
			return nil, invalid(req.resource, o,
				field.Invalid(field.NewPath("metadata", "uid"), o.GetUID(), "field is immutable"))
		}
	}
	if req.subresource == "status" {
		return s.updateStatus(req.resource, o)
	}
	if req.URL.Query().Has("dryRun") {
		return s.dryRunUpdate(req.resource, o)
	}
	return s.update(req.resource, o)
}

// servePatch is an update with the patched object, so a resourceVersion in the
// patch is a precondition.
func (s *store) servePatch(req *request) (*entry, error) {
	old, err := s.get(req.resource, req.namespace, req.name)
	if err != nil {
		return nil, err
	}
	if err := req.applyPatch(old.json, old.object); err != nil {
		return nil, err
	}
	return s.serveUpdate(req, old.object)
}

// applyPatch replaces the body, a patch, with the result of applying it.
func (r *request) applyPatch(original []byte, model runtime.Object) error {
	var err error
	switch kind := types.PatchType(r.mediaType); {
	case kind == types.MergePatchType:
		r.body, err = jsonpatch.MergePatch(original, r.body)
	case kind == types.StrategicMergePatchType && !r.resource.is(custom):
		r.body, err = strategicpatch.StrategicMergePatch(original, r.body, model)
	case kind == types.JSONPatchType:
		var patch jsonpatch.Patch
		patch, err = jsonpatch.DecodePatch(r.body)
		if err != nil {
			break
		}
		r.body, err = patch.Apply(original)
		if err != nil {
			return statusError(http.StatusUnprocessableEntity, metav1.StatusReasonInvalid, "apply the patch: "+err.Error())
		}
	default:
		return r.unsupportedMediaType()
	}
	r.mediaType = runtime.ContentTypeJSON
	return badRequest("apply the patch", err)
}

func (s *store) serveDelete(req *request) (*entry, error) {
	var opts metav1.DeleteOptions
	if len(req.body) > 0 {
		if err := req.decode(&opts); err != nil {
			return nil, err
		}
	}
	if len(opts.DryRun) == 0 {
		return s.delete(req.resource, req.namespace, req.name, opts)
	}
	old, err := s.get(req.resource, req.namespace, req.name)
	if err != nil {
		return nil, err
	}
	return old, checkPreconditions(req.resource, old.object, opts.Preconditions)
}

func (s *store) serveEviction(req *request) (*metav1.Status, error) {
	if req.Method != http.MethodPost {
		return nil, req.methodNotSupported()
	}
	eviction := policyv1.Eviction{}
	if err := req.decode(&eviction); err != nil {
		return nil, err
	}
	if err := req.claim(&eviction); err != nil {
		return nil, err
	}
	opts := ptr.Deref(eviction.DeleteOptions, metav1.DeleteOptions{})
	if len(opts.DryRun) > 0 {
		return nil, errDryRun
	}
	if err := s.evict(req.namespace, req.name, opts, req.URL.Query().Has("dryRun")); err != nil {
		return nil, err
	}
	return &metav1.Status{TypeMeta: statusType, Status: metav1.StatusSuccess, Code: http.StatusCreated}, nil
}

func (s *store) serveScale(req *request) (*autoscalingv1.Scale, error) {
	old, err := s.get(deployments, req.namespace, req.name)
	if err != nil {
		return nil, err
	}
	switch scale := scaleOf(old); req.Method {
	case http.MethodGet:
		return scale, nil
	case http.MethodPut:
	case http.MethodPatch:
		original, err := json.Marshal(scale)
		if err != nil {
			return nil, fmt.Errorf("encode scale: %w", err)
		}
		if err := req.applyPatch(original, scale); err != nil {
			return nil, err
		}
	default:
		return nil, req.methodNotSupported()
	}
	var wanted autoscalingv1.Scale
	if err := req.decode(&wanted); err != nil {
		return nil, err
	}
	if err := req.claim(&wanted); err != nil {
		return nil, err
	}
	next := old.object.(*appsv1.Deployment).DeepCopy()
	next.UID, next.ResourceVersion, next.Spec.Replicas = wanted.UID, wanted.ResourceVersion, &wanted.Spec.Replicas
	updated, err := s.update(deployments, next)
	if err != nil {
		return nil, err
	}
	return scaleOf(updated), nil
}

func scaleOf(e *entry) *autoscalingv1.Scale {
	d := e.object.(*appsv1.Deployment)
	return &autoscalingv1.Scale{
		TypeMeta: metav1.TypeMeta{APIVersion: "autoscaling/v1", Kind: "Scale"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: d.Namespace, Name: d.Name, UID: d.UID,
			ResourceVersion: d.ResourceVersion, CreationTimestamp: d.CreationTimestamp,
		},
		Spec:   autoscalingv1.ScaleSpec{Replicas: *d.Spec.Replicas},
		Status: autoscalingv1.ScaleStatus{Replicas: d.Status.Replicas, Selector: metav1.FormatLabelSelector(d.Spec.Selector)},
	}
}
